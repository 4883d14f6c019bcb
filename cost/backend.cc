#include "cost/backend.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "cost/lowering.h"
#include "cost/table_reader.h"
#include "ir/axes/notation.h"
#include "ir/operators.h"
#include "ir/shape.h"

namespace tautomer::internal {
namespace {

constexpr int64_t kProfileVersion = 2;
constexpr double kFallbackFactor = 10;

bool InGroup(const OperatorInfo& info, absl::string_view group) {
  using enum Form;
  // A row for these two turns on rewrites, so it has to name them.
  if (info.name == "requantize" || info.name == "lookup") return false;
  const Form form = info.form;
  return group == "*" ||
         (group == "@movement" && (form == kView || form == kMove || form == kExpand ||
                                   form == kSlice || form == kSplit || form == kCat)) ||
         (group == "@pointwise" && form == kPointwise) || (group == "@reduce" && form == kReduce) ||
         (group == "@matmul" && form == kMatmul) || (group == "@window" && form == kWindow);
}

Rates ReadRates(TableReader& table, Rates rates) {
  table.Read("launch", rates.launch);
  table.Read("byte", rates.byte);
  table.Read("element", rates.element);
  table.Read("run", rates.run);
  table.Read("tile", rates.tile);
  table.Read("mac", rates.mac);
  return rates;
}

Rates ReadRatesTable(TableReader& root, const std::string& key, const Rates& defaults) {
  std::optional<TableReader> table = root.Table(key);
  if (!table) return defaults;
  const Rates rates = ReadRates(*table, defaults);
  table->RejectOtherKeys();
  return rates;
}

std::vector<std::string> TypeNames() {
  std::vector<std::string> names;
  for (int i = 0; i <= static_cast<int>(DType::kFloat64); ++i) {
    names.emplace_back(ToString(static_cast<DType>(i)));
  }
  return names;
}

std::vector<DType> ReadTypes(TableReader& table, const std::string& key) {
  std::vector<DType> types;
  for (const toml::node* type : table.List(key)) {
    types.push_back(table.Choose<DType>(key, *type, TypeNames()).value_or(DType()));
  }
  return types;
}

std::vector<std::string> ReadActivations(TableReader& row) {
  std::vector<std::string> known;
  for (const OperatorInfo& info : AllOperators()) {
    if (info.form == Form::kPointwise) known.emplace_back(info.name);
  }
  std::vector<std::string> names;
  for (const toml::node* name : row.List("activations")) {
    names.push_back(known[row.Choose<size_t>("activations", *name, known).value_or(0)]);
  }
  return names;
}

Attribute ReadAttribute(TableReader& table, const std::string& key, const toml::node& node) {
  if (node.is_boolean()) return *node.value<bool>();
  if (node.is_integer()) return *node.value<int64_t>();
  if (node.is_floating_point()) return *node.value<double>();
  std::string text;
  table.Convert(key, node, text);
  return text;
}

void ReadConditions(TableReader& row, const std::string& key, std::vector<Condition>& conditions) {
  std::optional<TableReader> table = row.Table(key);
  if (!table) return;
  static const auto* const names = new std::vector<std::string>(PropertyNames());
  for (const std::string& name : *names) {
    Condition condition{name, {}, key == "unless"};
    for (const toml::node* value : table->OneOrList(name)) {
      condition.values.push_back(ReadAttribute(*table, name, *value));
    }
    condition.objection = absl::StrCat("needs another value of `", name, "`");
    if (!condition.values.empty()) conditions.push_back(std::move(condition));
  }
  table->RejectOtherKeys();
}

Kernel ReadKernel(TableReader& row, Kernel kernel) {
  kernel.stage = row.ReadChoice<Stage>("stage", {"before", "inside"});
  kernel.types = ReadTypes(row, "types");
  row.Read("ranks", kernel.ranks);
  row.Read("max_rank", kernel.max_rank);
  row.Read("max_operands", kernel.max_operands);
  row.Read("max_taps", kernel.max_taps);
  row.Read("max_extent", kernel.max_extent);
  row.Read("lanes", kernel.rates.lanes);
  row.Read("depth", kernel.rates.depth);
  row.Read("constant_operands", kernel.constant_operands);
  kernel.axis = row.ReadChoice<AxisPlace>("axis", {"innermost", "outermost", "spatial"});
  kernel.move = row.ReadChoice<MoveKind>("move", {"rows", "matrices", "elements"});
  row.Read("per_channel", kernel.per_channel);
  row.Read("broadcast", kernel.broadcast);
  for (const toml::node* operand : row.List("transposes")) {
    const bool b = row.Choose<bool>("transposes", *operand, {"a", "b"}).value_or(false);
    (b ? kernel.transposes_b : kernel.transposes_a) = true;
  }
  ReadConditions(row, "where", kernel.where);
  ReadConditions(row, "unless", kernel.where);
  row.Read("forbidden", kernel.forbidden);
  row.Read("fused", kernel.fused);
  kernel.activations = ReadActivations(row);
  row.Read("same_parameters", kernel.same_parameters);
  row.Read("output_scale", kernel.output_scale);
  row.Read("output_zero_point", kernel.output_zero_point);
  kernel.layout =
      row.ReadChoice<Layout>("layout", {"channels_first", "channels_last", "follows", "any"})
          .value_or(Layout::kChannelsFirst);
  row.Read("preserved", kernel.preserved);
  row.Read("always_linked", kernel.always_linked);
  kernel.rates = ReadRates(row, kernel.rates);
  if (kernel.rates.lanes < 1 || kernel.rates.depth < 1) {
    row.Fail(row.table().source(), "`lanes` and `depth` must be at least 1");
  }
  const auto out_of_range = [](int64_t rank) { return rank < 0 || rank > kMaxRank; };
  if (out_of_range(kernel.max_rank) || std::ranges::any_of(kernel.ranks, out_of_range) ||
      std::ranges::any_of(kernel.constant_operands, out_of_range)) {
    row.Fail(row.table().source(), "ranks and operand positions must be from 0 to ", kMaxRank);
  }
  return kernel;
}

// A custom operator has a namespace. In version 1 it needed none, so there a bare name is a mistake
// only if it is close to a known one.
void CheckOperatorName(TableReader& row, const toml::node& place, const std::string& name,
                       int64_t version) {
  if (FindOperator(name) != nullptr || name.find_first_of(".:") != std::string::npos) return;
  std::vector<std::string> known = {"@movement", "@pointwise", "@reduce",
                                    "@matmul",   "@window",    "*"};
  for (const OperatorInfo& info : AllOperators()) known.emplace_back(info.name);
  const std::string lower = absl::AsciiStrToLower(name);
  const std::string nearest = Nearest(lower, known);
  if (nearest == name) return;
  if (version > 1 || name.starts_with('@') || EditDistance(lower, nearest) <= 1 + name.size() / 6) {
    row.Fail(place.source(), "unknown operator `", name, "`; did you mean `", nearest,
             "`? A custom one needs a namespace, as in `acme.", name, "`, or a signature");
  }
}

void AddKernel(Backend& backend, const std::string& name, const Kernel& kernel) {
  if (name == "*") {
    for (auto& [op, kernels] : backend.kernels) {
      if (FindOperator(op) == nullptr) kernels.push_back(kernel);
    }
  } else if (FindOperator(name) != nullptr) {
    backend.kernels[name].push_back(kernel);
  } else if (!absl::StartsWith(name, "@")) {
    const std::vector<Kernel> earlier = backend.kernels["*"];
    backend.kernels.try_emplace(name, earlier).first->second.push_back(kernel);
  }
  for (const OperatorInfo& info : AllOperators()) {
    if (InGroup(info, name)) backend.kernels[info.name].push_back(kernel);
  }
}

void ReadKernels(TableReader& root, const Kernel& defaults, int64_t version, Backend& backend) {
  backend.kernels["*"];
  for (const OperatorInfo& info : AllOperators()) backend.kernels[info.name];
  for (const toml::node* node : root.List("kernel")) {
    std::optional<TableReader> row = root.Table("kernel", node);
    if (!row) return;
    const std::vector<const toml::node*> ops = row->List("ops");
    const Kernel kernel = ReadKernel(*row, defaults);
    row->RejectOtherKeys();
    if (ops.empty()) row->Fail(node->source(), "a kernel needs `ops`");
    for (const toml::node* op : ops) {
      std::string name;
      row->Convert("ops", *op, name);
      if (!backend.signatures.contains(name)) CheckOperatorName(*row, *op, name, version);
      AddKernel(backend, name, kernel);
    }
  }
}

void ReadQuantization(TableReader& root, Backend& backend) {
  std::optional<TableReader> table = root.Table("quantization");
  if (!table) return;
  table->Read("dequantize_per_consumer", backend.dequantize_per_consumer);
  if (table->IsList("wrap_integers")) {
    backend.wrapped_types = ReadTypes(*table, "wrap_integers");
    backend.wrap_integers = !backend.wrapped_types.empty();
  } else {
    table->Read("wrap_integers", backend.wrap_integers);
  }
  table->Read("parameters_on_tensors", backend.parameters_on_tensors);
  table->RejectOtherKeys();
}

void ReadSignatures(TableReader& root, Backend& backend) {
  std::optional<TableReader> table = root.Table("signatures");
  if (!table) return;
  for (const auto& [key, node] : table->table()) {
    const std::string op(key.str());
    table->Convert(op, node, backend.signatures[op]);
    const absl::Status status = ParseAxisNotation(backend.signatures[op]).status();
    if (!status.ok()) table->Fail(node.source(), status.message());
    if (FindOperator(op) != nullptr) table->Fail(key.source(), "`", op, "` is no custom operator");
    // PyTorch's default overload goes by either name.
    absl::string_view stem = op;
    const std::string other =
        absl::ConsumeSuffix(&stem, ".default") ? std::string(stem) : op + ".default";
    if (FindOperator(other) == nullptr)
      backend.signatures.try_emplace(other, std::string(backend.signatures[op]));
  }
}

void ReadCrossing(TableReader& root, const BackendNames& names, Backend& backend) {
  std::optional<TableReader> table = root.Table("crossing");
  if (!table) return;
  std::string next;
  table->Read("to", next);
  table->Read("launch", backend.crossing.launch);
  table->Read("byte", backend.crossing.byte);
  table->RejectOtherKeys();
  if (next.empty()) return table->Fail(table->table().source(), "a crossing needs `to`");
  const absl::StatusOr<std::shared_ptr<const Backend>> device = names.load(next);
  if (!device.ok()) return table->Fail(table->table().source(), device.status().message());
  backend.next = *device;
}

void ReadLowering(TableReader& root, const BackendNames& names, int64_t version, Backend& backend) {
  std::vector<std::string> known;
  for (const Lowering* lowering : names.lowerings) known.push_back(lowering->name);
  const std::optional<size_t> possible = root.ReadChoice<size_t>("safe_for", known);
  std::optional<size_t> certain = root.ReadChoice<size_t>("lowering", known);
  // Version 1 had neither key. A copy of a built-in profile shows by that back end's own operators.
  for (size_t i = 0; version == 1 && !certain && i < known.size(); ++i) {
    const auto is_own = [&](const auto& entry) { return entry.first.starts_with(known[i] + "."); };
    if (std::ranges::any_of(backend.kernels, is_own) ||
        std::ranges::any_of(backend.signatures, is_own)) {
      certain = i;
    }
  }
  backend.lowering_is_certain = certain.has_value();
  if (certain || possible) backend.lowering = names.lowerings[certain ? *certain : *possible];
}

void ReadBackend(TableReader& root, const BackendNames& names, Backend& backend) {
  std::optional<int64_t> version;
  root.Read("version", version);
  if (version && (*version < 1 || *version > kProfileVersion)) {
    return root.Fail(root.table().get("version")->source(), "this profile is of version ", *version,
                     ", and this release reads versions 1 to ", kProfileVersion);
  }
  root.Read("name", backend.name);
  root.Read("conversions_merge", backend.conversions_merge);
  root.Read("description", backend.description);
  root.Read("unit", backend.unit);
  root.Read("rules", backend.rule_sets);
  Kernel defaults;
  defaults.max_rank = kMaxRank;
  root.Read("max_rank", defaults.max_rank);
  backend.max_rank = defaults.max_rank;
  const Rates rates = defaults.rates = ReadRatesTable(root, "cost", {.launch = 1, .byte = 1});
  constexpr double k = kFallbackFactor;
  backend.fallback = ReadRatesTable(root, "fallback",
                                    {k * rates.launch, k * rates.byte, k * rates.element,
                                     k * rates.run, k * rates.tile, k * rates.mac});
  ReadQuantization(root, backend);
  ReadSignatures(root, backend);
  ReadKernels(root, defaults, version.value_or(1), backend);
  ReadCrossing(root, names, backend);
  ReadLowering(root, names, version.value_or(1), backend);
  root.RejectOtherKeys();
  if (!version)
    root.Fail(root.table().source(), "a profile needs `version = ", kProfileVersion, "`");
}

}  // namespace

absl::StatusOr<Backend> ParseBackend(absl::string_view toml, absl::string_view file_name,
                                     const BackendNames& names) {
  toml::table table;
  try {
    table = toml::parse(std::string_view(toml.data(), toml.size()));
  } catch (const toml::parse_error& error) {
    return Invalid(file_name, ":", error.source().begin.line, ":", error.source().begin.column,
                   ": ", std::string(error.description()));
  }
  absl::Status status;
  TableReader root(table, file_name, status);
  Backend backend{std::string(file_name)};
  ReadBackend(root, names, backend);
  RETURN_IF_ERROR(status);
  return backend;
}

}  // namespace tautomer::internal
