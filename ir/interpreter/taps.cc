#include "ir/interpreter/taps.h"

#include <algorithm>
#include <cmath>

#include "ir/window.h"

namespace tautomer::internal {
namespace {

// Bounds the memory that a huge window over a small tensor can ask for.
constexpr int64_t kMaxTaps = int64_t{1} << 26;

struct SpatialAxis {
  const Call& call;
  WindowAxis window;
  int64_t in;
  int64_t out;
  // Operand positions per result position, which PyTorch computes in f32.
  float ratio;

  std::vector<Tap> Sliding(int64_t at) const {
    const bool transposed = call.attributes.GetBool("transposed");
    const bool conv = call.op == "conv";
    std::vector<Tap> taps;
    for (int64_t k = 0; k < window.kernel; ++k) {
      int64_t position = at * window.stride - window.pad_before + k * window.dilation;
      if (transposed) {
        const int64_t spread = at + window.pad_before - k * window.dilation;
        position = spread % window.stride == 0 ? spread / window.stride : -1;
      }
      // What ceil_mode lets hang over the padding does not count towards an average.
      if (!conv && position >= in + window.pad_after) break;
      taps.push_back({position >= 0 && position < in ? position : Tap::kPadding});
    }
    return taps;
  }

  std::vector<Tap> Adaptive(int64_t at) const {
    std::vector<Tap> taps;
    for (int64_t i = at * in / out; i * out < (at + 1) * in; ++i) taps.push_back({i});
    return taps;
  }

  Tap Nearest(int64_t at) const {
    const float centre = call.attributes.GetBool("exact") ? 0.5F : 0;
    return {Clamped(std::floor((static_cast<float>(at) + centre) * ratio))};
  }

  Tap Edge(int64_t at) const {
    const int64_t position = at - window.pad_before;
    if (call.attributes.GetString("mode") != "reflect" || in == 1) {
      return {std::clamp<int64_t>(position, 0, in - 1)};
    }
    const int64_t phase = std::abs(position) % (2 * (in - 1));
    return {phase < in ? phase : 2 * (in - 1) - phase};
  }

  std::vector<Tap> Interpolating(int64_t at) const {
    const bool cubic = call.attributes.GetString("mode") == "cubic";
    if (in == out && !cubic) return {{at}};
    const auto index = static_cast<double>(at);
    double source = (index + 0.5) * ratio - 0.5;
    if (call.attributes.GetBool("align_corners")) {
      source = out > 1 ? index * static_cast<double>(in - 1) / static_cast<double>(out - 1) : 0;
    }
    if (!cubic) source = std::max(source, 0.0);
    const int reach = cubic ? 2 : 1;
    std::vector<Tap> taps;
    for (int offset = 1 - reach; offset <= reach; ++offset) {
      const double position = std::floor(source) + offset;
      const double distance = std::abs(position - source);
      taps.push_back({Clamped(position), cubic ? CubicWeight(distance) : 1 - distance});
    }
    return taps;
  }

  int64_t Clamped(double position) const {
    return static_cast<int64_t>(std::fmin(std::fmax(position, 0), static_cast<double>(in - 1)));
  }

  // Keys' kernel, with PyTorch's a = -0.75.
  static double CubicWeight(double x) {
    constexpr double kA = -0.75;
    return x <= 1 ? ((kA + 2) * x - (kA + 3)) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * kA;
  }

  std::vector<Tap> TapsAt(int64_t at) const {
    if (call.op == "adaptive_avg_pool") return Adaptive(at);
    if (call.op == "resize_nearest") return {Nearest(at)};
    if (call.op == "pad_edge") return {Edge(at)};
    return call.op == "resize" ? Interpolating(at) : Sliding(at);
  }
};

}  // namespace

absl::StatusOr<std::vector<std::vector<Tap>>> TapsAlong(const Call& call, int spatial) {
  const int64_t in = ChannelsFirstShape(call, call.operands[0].shape)[2 + spatial].factor();
  const int64_t out = ChannelsFirstShape(call, call.result().shape)[2 + spatial].factor();
  const absl::Span<const double> scales = call.attributes.GetFloats("scales");
  const float ratio = spatial < std::ssize(scales) && scales[spatial] > 0
                          ? static_cast<float>(1 / scales[spatial])
                          : static_cast<float>(in) / static_cast<float>(out);
  const SpatialAxis axis{call, WindowAlong(call, spatial), in, out, ratio};
  if (out > kMaxTaps / axis.window.kernel) {
    return absl::ResourceExhaustedError("the window is too large for the interpreter");
  }
  std::vector<std::vector<Tap>> taps(out);
  for (int64_t at = 0; at < out; ++at) taps[at] = axis.TapsAt(at);
  return taps;
}

}  // namespace tautomer::internal
