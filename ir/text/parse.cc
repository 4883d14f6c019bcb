#include <algorithm>
#include <utility>

#include "ir/call.h"
#include "ir/infer.h"
#include "ir/operators.h"
#include "ir/shape.h"
#include "ir/status.h"
#include "ir/text/literals.h"
#include "ir/text/scanner.h"
#include "ir/text_file.h"
#include "tautomer/text.h"

namespace tautomer::internal {
namespace {

// Bounds the time that a node's attributes take to look up.
constexpr int kMaxAttributes = 1024;

// A name and as much of its type as the text states.
struct Declaration {
  Token token;
  std::string name;
  std::optional<DType> dtype;
  std::optional<Shape> shape;
  int32_t encoding = 0;

  bool complete() const { return dtype && (shape || dtype == DType::kUnknown); }

  // The stated parts over those of `type`. An encoding is inferred along with the element type.
  Type Over(Type type) const {
    if (dtype) type.dtype = *dtype;
    if (shape) type.shape = *shape;
    if (dtype || encoding != 0) type.encoding = encoding;
    return type;
  }
};

// The result types of `call`, as far as `declared` does not give them.
absl::StatusOr<std::vector<Type>> MissingTypes(Call call, absl::Span<const Declaration> declared) {
  if (std::ranges::all_of(declared, &Declaration::complete)) {
    return std::vector<Type>(declared.size());
  }
  // A cast or a quantize leaves only its element type open, and an operator that needs its shape
  // stated keeps the element type of its operand.
  const bool converts = call.op == "cast" || call.op == "quantize";
  const bool stated = converts ? declared[0].dtype.has_value() : declared[0].shape.has_value();
  const OperatorInfo* info = FindOperator(call.op);
  absl::StatusOr<std::vector<Type>> types = InferResults(call);
  if (!types.ok() && stated && info != nullptr && info->form != Form::kFixed &&
      !call.operands.empty()) {
    types = {{call.operands[0]}};
  }
  if (!types.ok() || types->size() == declared.size()) return types;
  return Invalid(call.op, " has ", types->size(), " results, got ", declared.size(), " names");
}

class GraphParser {
 public:
  GraphParser(absl::string_view text, absl::string_view file_name) : scanner_(text, file_name) {}

  absl::StatusOr<Graph> Parse() && {
    while (scanner_.token().kind != Token::Kind::kEndOfFile) {
      if (!scanner_.AtEndOfStatement()) RETURN_IF_ERROR(ParseStatement());
      if (!scanner_.AtEndOfStatement()) return scanner_.Expected("the end of the line");
      scanner_.Next();
    }
    if (!has_output_) return scanner_.Expected("an `output` line");
    return std::move(graph_);
  }

 private:
  absl::Status ParseStatement() {
    if (!scanner_.token().is_name()) return scanner_.Expected("a statement");
    // No word is reserved: a name that starts a node has punctuation after it.
    if (scanner_.Peek().kind == Token::Kind::kPunctuation) return ParseNode();
    if (scanner_.Accept("tg")) return ParseVersion();
    if (scanner_.Accept("stage")) return ParseStage();
    if (scanner_.Accept("symbol")) return ParseSymbol();
    if (scanner_.Accept("input")) return ParseInput();
    if (scanner_.Accept("const")) return ParseConstant();
    if (scanner_.Accept("output")) return ParseOutputs();
    return scanner_.Expected("`input`, `const`, `symbol`, `stage`, `output` or a node");
  }

  absl::Status ParseVersion() {
    const Token token = scanner_.token();
    ASSIGN_OR_RETURN(const int64_t version, scanner_.Integer("a version number"));
    if (version == kTextVersion) return absl::OkStatus();
    return scanner_.Locate(
        token, Invalid("this is version ", version,
                       " of the .tg format; this release reads version ", kTextVersion));
  }

  absl::Status ParseStage() {
    const bool inside = scanner_.Accept("inside_backend");
    if (!inside && !scanner_.Accept("before_backend")) {
      return scanner_.Expected("`before_backend` or `inside_backend`");
    }
    graph_.set_stage(inside ? Stage::kInsideBackend : Stage::kBeforeBackend);
    return absl::OkStatus();
  }

  absl::Status ParseSymbol() {
    const Token token = scanner_.token();
    Symbol symbol;
    ASSIGN_OR_RETURN(symbol.name, scanner_.Name("the symbol's name"));
    RETURN_IF_ERROR(scanner_.Expect("="));
    ASSIGN_OR_RETURN(symbol.example, scanner_.Integer("an example size"));
    const absl::StatusOr<Dim> dim = graph_.AddSymbol(symbol);
    if (dim.ok()) symbols_.emplace(symbol.name, *dim);
    return scanner_.Locate(token, dim.status());
  }

  absl::Status ParseInput() {
    ASSIGN_OR_RETURN(const Declaration input, ParseTypedDeclaration());
    return scanner_.Locate(input.token, graph_.AddInput(input.name, input.Over({})).status());
  }

  absl::Status ParseConstant() {
    ASSIGN_OR_RETURN(const Declaration constant, ParseTypedDeclaration());
    const Type type = constant.Over({});
    // The graph checks the type before any data is made for it.
    const auto loader = std::make_shared<TensorLoader>([] { return Tensor(); });
    RETURN_IF_ERROR(
        scanner_.Locate(constant.token, graph_.AddConstant(constant.name, type, loader).status()));
    RETURN_IF_ERROR(scanner_.Expect("="));
    ASSIGN_OR_RETURN(*loader, ParseData(scanner_, type));
    return absl::OkStatus();
  }

  absl::Status ParseOutputs() {
    has_output_ = true;
    if (scanner_.AtEndOfStatement()) return absl::OkStatus();
    do {
      ASSIGN_OR_RETURN(const ValueId output, ParseUse());
      RETURN_IF_ERROR(graph_.AddOutput(output));
    } while (scanner_.Accept(","));
    return absl::OkStatus();
  }

  absl::Status ParseNode() {
    std::vector<Declaration> declared;
    if (scanner_.Peek().text != "(") {
      do {
        ASSIGN_OR_RETURN(declared.emplace_back(), ParseDeclaration());
      } while (scanner_.Accept(","));
      RETURN_IF_ERROR(scanner_.Expect("="));
    }
    const Token op = scanner_.token();
    Node node;
    ASSIGN_OR_RETURN(node.op, scanner_.Name("an operator"));
    RETURN_IF_ERROR(scanner_.List("(", ")", [&]() -> absl::Status {
      if (scanner_.Peek().text == "=") return ParseEntry(node.attributes);
      ASSIGN_OR_RETURN(node.operands.emplace_back(), ParseUse());
      return absl::OkStatus();
    }));
    RETURN_IF_ERROR(ParseSuffixes(node));
    return scanner_.Locate(op, AddNode(std::move(node), declared));
  }

  absl::Status ParseSuffixes(Node& node) {
    while (!scanner_.AtEndOfStatement()) {
      if (scanner_.Accept("effect")) {
        node.effect = true;
      } else if (scanner_.Accept("origin")) {
        ASSIGN_OR_RETURN(node.origin, scanner_.Integer("an integer"));
      } else if (scanner_.Accept("spelling")) {
        ASSIGN_OR_RETURN(node.spelling, scanner_.Name("a name"));
      } else if (scanner_.Accept("notes")) {
        RETURN_IF_ERROR(scanner_.List("(", ")", [&] { return ParseEntry(node.notes); }));
      } else {
        return scanner_.Expected("`effect`, `spelling`, `origin`, `notes` or the end of the line");
      }
    }
    return absl::OkStatus();
  }

  absl::Status AddNode(Node node, absl::Span<const Declaration> declared) {
    ASSIGN_OR_RETURN(const std::vector<Type> types, MissingTypes(CallOf(graph_, node), declared));
    std::vector<Value> results(declared.size());
    for (size_t i = 0; i < declared.size(); ++i) {
      results[i] = {declared[i].name, declared[i].Over(types[i])};
    }
    return graph_.AddNode(std::move(node), std::move(results)).status();
  }

  absl::Status ParseEntry(Attributes& attributes) {
    const Token token = scanner_.token();
    ASSIGN_OR_RETURN(const std::string name, scanner_.Name("an attribute"));
    if (attributes.Has(name)) {
      return scanner_.Locate(token,
                             Invalid("the attribute `", PrintName(name), "` is given twice"));
    }
    if (attributes.end() - attributes.begin() == kMaxAttributes) {
      return scanner_.Locate(token, Invalid("a node has at most ", kMaxAttributes, " attributes"));
    }
    RETURN_IF_ERROR(scanner_.Expect("="));
    ASSIGN_OR_RETURN(Attribute value, ParseAttribute(scanner_));
    attributes.Set(name, std::move(value));
    return absl::OkStatus();
  }

  absl::StatusOr<ValueId> ParseUse() {
    const Token token = scanner_.token();
    ASSIGN_OR_RETURN(const std::string name, scanner_.Name("the name of a value"));
    if (const std::optional<ValueId> value = graph_.FindValue(name)) return *value;
    return scanner_.Locate(token, Invalid("`", PrintName(name), "` is not defined above this use"));
  }

  absl::StatusOr<Declaration> ParseTypedDeclaration() {
    ASSIGN_OR_RETURN(Declaration declared, ParseDeclaration());
    if (!declared.complete()) return scanner_.Expected("a full type, as in `x: f32[2, 3]`");
    return declared;
  }

  absl::StatusOr<Declaration> ParseDeclaration() {
    Declaration declared{scanner_.token()};
    ASSIGN_OR_RETURN(declared.name, scanner_.Name("a name"));
    if (!scanner_.Accept(":")) return declared;
    if (scanner_.token().text != "[") {
      declared.dtype = ParseDType(scanner_.token().text);
      if (!declared.dtype) return scanner_.Expected("an element type such as `f32` or `i8`");
      scanner_.Next();
    }
    if (scanner_.token().text == "[") {
      Shape& shape = declared.shape.emplace();
      RETURN_IF_ERROR(scanner_.List("[", "]", [&] { return ParseDim(shape.emplace_back()); }));
    }
    if (scanner_.Accept("@")) {
      const Token token = scanner_.token();
      ASSIGN_OR_RETURN(const int64_t encoding, scanner_.Integer("the number of an encoding"));
      declared.encoding = static_cast<int32_t>(encoding);
      if (declared.encoding != encoding) {
        return scanner_.Locate(token, Invalid("an encoding must fit in 32 bits"));
      }
    }
    return declared;
  }

  absl::Status ParseDim(Dim& dim) {
    do {
      const Token token = scanner_.token();
      ASSIGN_OR_RETURN(const Dim factor, ParseFactor());
      const std::optional<Dim> product = dim.Times(factor);
      if (!product) return scanner_.Locate(token, Invalid("the extent is too large"));
      dim = *product;
    } while (scanner_.Accept("*"));
    return absl::OkStatus();
  }

  absl::StatusOr<Dim> ParseFactor() {
    const Token token = scanner_.token();
    if (token.text.substr(0, 1) == "-") return scanner_.Expected("an extent that is not negative");
    if (!token.is_name()) return scanner_.Integer("an extent");
    ASSIGN_OR_RETURN(const std::string name, scanner_.Name("a symbol"));
    if (const auto found = symbols_.find(name); found != symbols_.end()) return found->second;
    return scanner_.Locate(token, Invalid("the symbol is not defined; add `symbol ",
                                          PrintName(name), " = <example size>` above"));
  }

  Scanner scanner_;
  Graph graph_;
  absl::flat_hash_map<std::string, Dim> symbols_;
  bool has_output_ = false;
};

}  // namespace
}  // namespace tautomer::internal

namespace tautomer {

absl::StatusOr<Graph> ParseGraph(absl::string_view text, absl::string_view file_name) {
  ASSIGN_OR_RETURN(const std::string decoded, internal::DecodeText(text, file_name));
  return internal::GraphParser(decoded, file_name).Parse();
}

}  // namespace tautomer
