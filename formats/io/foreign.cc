#include "formats/io/foreign.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"

namespace tautomer::internal {
namespace {

struct FileSignature {
  size_t offset;
  absl::string_view magic;
  absl::string_view description;
  // The extension of ours under which such a file is not foreign.
  absl::string_view extension;
};

constexpr FileSignature kFileSignatures[] = {
    {0, "version https://git-lfs", "a Git LFS pointer; run `git lfs pull` to get the model"},
    {0, "PK\x03\x04", "a ZIP archive; if torch.export.save wrote it, rename it to .pt2", ".pt2"},
    {0, "tg 1", "a graph in the text format; rename it to .tg", ".tg"},
    {0, "\x80\x02\x8a\x0a", "a PyTorch checkpoint; export the model with torch.export.save"},
    {0, "\x80\x04\x95", "a Python pickle; export the model with torch.export.save"},
    {0, "\x80\x05\x95", "a Python pickle; export the model with torch.export.save"},
    {4, "ET1", "an ExecuTorch program (.pte); optimize the model before it is lowered"},
    {4, "TFL3", "a TensorFlow Lite model, which is not supported"},
    {4, "ORTM", "an ONNX Runtime (.ort) model; use the .onnx file that it was made from"},
    {8, "{\"", "a safetensors file, which has weights and no graph", ".tg"},
    {0, "GGUF", "a GGUF file, which has weights and no graph"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model, which is not supported"},
    {0, "\x93NUMPY", "a NumPy array, not a model"},
    {0, "\x1f\x8b", "compressed with gzip; decompress it first"},
    {0, "\x28\xb5\x2f\xfd", "compressed with zstd; decompress it first"},
    {1, "7zXZ", "compressed with xz; decompress it first"},
    {257, "ustar", "a tar archive; unpack it first", ".tg"},
};

}  // namespace

std::optional<std::string> DescribeForeignFile(absl::string_view head,
                                               absl::string_view extension) {
  if (head.empty()) return "the file is empty";
  for (const FileSignature& signature : kFileSignatures) {
    if (signature.extension != extension &&
        absl::StartsWith(absl::ClippedSubstr(head, signature.offset), signature.magic)) {
      return absl::StrCat("this is ", signature.description);
    }
  }
  const absl::string_view text = absl::StripLeadingAsciiWhitespace(head);
  if (absl::StartsWithIgnoreCase(text, "<!doctype html") ||
      absl::StartsWithIgnoreCase(text, "<html")) {
    return "this is a web page; the download may have failed";
  }
  // An ONNX model opens with its IR version, and goes on with the producer's name or the graph.
  if (extension != ".onnx" && head.size() > 2 && head[0] == '\x08' &&
      (head[2] == '\x12' || head[2] == '\x3a')) {
    return "this looks like an ONNX model; rename it to .onnx";
  }
  return std::nullopt;
}

}  // namespace tautomer::internal
