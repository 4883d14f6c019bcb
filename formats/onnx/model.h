// As much of an ONNX model as the importer and the exporter look at, free of protobuf.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "tautomer/attributes.h"
#include "tautomer/tensor.h"
#include "tautomer/type.h"

namespace tautomer::internal::onnx {

// The opsets whose operators are understood. A model of any other is written back as it came.
inline constexpr int64_t kOldestOpset = 11;
inline constexpr int64_t kNewestOpset = 29;

// That of ONNX Runtime's own operators.
inline constexpr char kRuntimeDomain[] = "com.microsoft";

// To and from TensorProto.DataType.
DType DTypeOfCode(int64_t code);
int CodeOfDType(DType dtype);

// A ValueInfoProto.
struct Declaration {
  // A size, a name, or neither.
  struct Extent {
    std::optional<int64_t> size;
    std::string name;
  };

  std::string name;
  DType dtype = DType::kUnknown;
  std::optional<std::vector<Extent>> shape;
};

// A TensorProto.
struct Initializer {
  std::string name;
  Type type;
  // Null where a Tensor cannot hold the data, or it is out of reach.
  std::shared_ptr<const TensorLoader> data;
};

// A NodeProto. An empty name among its inputs or outputs marks one that is left out.
struct Operation {
  std::string name;
  // Empty for the standard operators.
  std::string domain;
  std::string op_type;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  // Those that are numbers, strings or lists of numbers.
  Attributes attributes;
  // The tensor attribute `value`.
  std::optional<Initializer> value;
  bool has_other_attributes = false;
  // It runs a subgraph, a function of the model or a custom operator, which may do anything.
  bool runs_foreign_code = false;
  // The outer values that its subgraphs read.
  std::vector<std::string> captures;
  // Its subgraphs as scopes of the model, unless they are copied as they are.
  std::vector<int> bodies;
};

// A GraphProto: the main graph, or a body of an If, Loop or Scan.
struct Scope {
  // For a body: the scope of its node, and the name of the attribute.
  int parent = -1;
  std::string attribute;

  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  std::vector<Declaration> value_info;
  // The dense ones, then the sparse ones, which have no data.
  std::vector<Initializer> initializers;
  // Indices of the model's nodes.
  std::vector<int64_t> nodes;
};

// Of a file, with its bodies and functions.
struct NodeCounts {
  int64_t all = 0;
  int64_t constants = 0;
};

// By the name of an input.
using InputShapes = std::map<std::string, Ints>;

// The protobuf messages behind a Model.
struct Messages;

struct Model {
  int64_t ir_version = 0;
  // Of the standard operators, or 0.
  int64_t opset = 0;
  // False if the opset is not understood, or if anything depends on the nodes as they are.
  bool rewritable = true;

  // The caller has given shapes to inputs.
  bool pinned = false;
  // The caller wants the same bits from a runtime.
  bool exact = false;
  // As it was read, and with its functions inlined.
  NodeCounts stored, inlined;

  // Each comes after the one around it.
  std::vector<Scope> scopes = {{}};
  // Of all scopes.
  std::vector<Operation> nodes;
  // The values of the subgraphs that are copied as they are.
  absl::flat_hash_set<std::string> inner_names;

  // Null for a model that came from no file.
  std::shared_ptr<const Messages> messages;

  const Scope& main() const { return scopes[0]; }
  // The innermost scope that is, or is around, both.
  int CommonScope(int a, int b) const;
};

// The nodes and constants that take the place of a Scope's.
struct RevisedScope {
  struct Entry {
    Operation node;
    // The index of the model's node whose documentation and metadata it has, or -1.
    int64_t origin = -1;
    // It also has that node's operator and attributes.
    bool verbatim = false;
  };

  std::vector<Entry> nodes;
  // One that shares its loader with an initializer of the model is copied from it, unread.
  std::vector<Initializer> constants;
  // The names that stand for what they stood for in the model.
  absl::flat_hash_set<std::string> unchanged;
  // For a body, the names of its inputs and outputs.
  std::vector<std::string> inputs, outputs;
  // For the main graph, the types of its outputs.
  std::vector<Type> output_types;
};

// By scope. That of an inlined branch is empty.
using Revision = std::vector<RevisedScope>;

}  // namespace tautomer::internal::onnx
