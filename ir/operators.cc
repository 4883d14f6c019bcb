#include "ir/operators.h"

#include <limits>

#include "absl/container/flat_hash_map.h"

namespace tautomer::internal {
namespace operator_table {

using enum Form;
using enum QuantClass;

constexpr int kMany = std::numeric_limits<int>::max();
constexpr uint16_t kMovement = kCopies | kOverhead;

// clang-format off
constexpr OperatorInfo kRowsOfTable[] = {
    // name                form        operands  traits                           quantizer's class
    {"view",               kView,      1, 1,     kCopies,                         kShapeOnly},
    {"clone",              kView,      1, 1,     kMovement,                       kShapeOnly},
    {"permute",            kMove,      1, 1,     kMovement,                       kShapeOnly},
    {"pixel_shuffle",      kMove,      1, 1,     kMovement,                       kShapeOnly},
    {"pixel_unshuffle",    kMove,      1, 1,     kMovement,                       kShapeOnly},
    {"expand",             kExpand,    1, 1,     kMovement,                       kShapeOnly},
    {"repeat",             kExpand,    1, 1,     kMovement,                       kShapeOnly},
    {"repeat_interleave",  kExpand,    1, 1,     kMovement,                       kShapeOnly},
    {"slice",              kSlice,     1, 1,     kMovement,                       kShapeOnly},
    {"select",             kSlice,     1, 1,     kMovement,                       kShapeOnly},
    {"split",              kSplit,     1, 1,     kMovement,                       kShapeOnly},
    {"cat",                kCat,       1, kMany, kMovement,                       kIfAllInputs},
    {"stack",              kCat,       1, kMany, kMovement,                       kIfAllInputs},
    {"pad",                kPad,       1, 1,     kOverhead},
    {"take",               kTake,      2, 2,     kMovement},
    {"gather",             kAlongAxis, 2, 2,     kMovement},
    {"flip",               kAlongAxis, 1, 1,     kMovement},
    {"slice_scatter",      kAlongAxis, 2, 2,     kOverhead},

    {"quantize",           kChannel,   1, 3,     kOverhead},
    {"dequantize",         kChannel,   1, 3,     kOverhead},
    {"requantize",         kPointwise, 1, 1,     kOverhead},
    {"lookup",             kFixed,     2, 2,     kOverhead},
    {"choose_qparams",     kFixed,     1, 1},
    {"quantize_dynamic",   kFixed,     1, 3,     kOverhead | kBindsReader},
    {"dequantize_dynamic", kFixed,     1, 3,     kOverhead | kBindsReader},
    {"cast",               kPointwise, 1, 1,     kOverhead},
    {"full",               kPointwise, 0, 0},

    {"add",                kPointwise, 1, 2,     0,                               kIfAllInputs},
    {"sub",                kPointwise, 1, 2},
    {"rsub",               kPointwise, 1, 2},
    {"mul",                kPointwise, 1, 2,     0,                               kIfAllInputs},
    {"div",                kPointwise, 1, 2},
    {"pow",                kPointwise, 1, 2},
    {"fmod",               kPointwise, 1, 2},
    {"remainder",          kPointwise, 1, 2},
    {"maximum",            kPointwise, 1, 2},
    {"minimum",            kPointwise, 1, 2},
    {"eq",                 kPointwise, 1, 2,     kPredicate},
    {"ne",                 kPointwise, 1, 2,     kPredicate},
    {"lt",                 kPointwise, 1, 2,     kPredicate},
    {"le",                 kPointwise, 1, 2,     kPredicate},
    {"gt",                 kPointwise, 1, 2,     kPredicate},
    {"ge",                 kPointwise, 1, 2,     kPredicate},
    {"logical_and",        kPointwise, 2, 2,     kPredicate},
    {"logical_or",         kPointwise, 2, 2,     kPredicate},
    {"logical_not",        kPointwise, 1, 1,     kPredicate},
    {"isnan",              kPointwise, 1, 1,     kPredicate},
    {"isinf",              kPointwise, 1, 1,     kPredicate},
    {"where",              kPointwise, 3, 3},
    {"masked_fill",        kPointwise, 2, 2},
    {"abs",                kPointwise, 1, 1},
    {"neg",                kPointwise, 1, 1},
    {"sign",               kPointwise, 1, 1},
    {"floor",              kPointwise, 1, 1},
    {"ceil",               kPointwise, 1, 1},
    {"round",              kPointwise, 1, 1},
    {"sqrt",               kPointwise, 1, 1},
    {"rsqrt",              kPointwise, 1, 1},
    {"reciprocal",         kPointwise, 1, 1},
    {"exp",                kPointwise, 1, 1},
    {"log",                kPointwise, 1, 1},
    {"sin",                kPointwise, 1, 1},
    {"cos",                kPointwise, 1, 1},
    {"erf",                kPointwise, 1, 1},
    {"relu",               kPointwise, 1, 1,     kClamps,                         kShapeOnly},
    {"clamp",              kPointwise, 1, 1,     kClamps,                         kPassThrough},
    {"hardtanh",           kPointwise, 1, 1,     kClamps,                         kPassThrough},
    {"leaky_relu",         kPointwise, 1, 1,     0,                               kPassThrough},
    {"sigmoid",            kPointwise, 1, 1,     0,                               kFixedOutput},
    {"hardsigmoid",        kPointwise, 1, 1,     0,                               kFixedOutput},
    {"tanh",               kPointwise, 1, 1,     0,                               kFixedOutput},
    {"hardswish",          kPointwise, 1, 1,     0,                               kStatic},
    {"elu",                kPointwise, 1, 1,     0,                               kStatic},
    {"gelu",               kPointwise, 1, 1},
    {"silu",               kPointwise, 1, 1},
    {"mish",               kPointwise, 1, 1},
    {"softplus",           kPointwise, 1, 1},
    {"prelu",              kChannel,   2, 2,     kChannelsFirst},
    {"batch_norm",         kChannel,   3, 5,     kChannelsFirst,                  kStatic},

    {"sum",                kReduce,    1, 1},
    {"mean",               kReduce,    1, 1,     kAverages,                       kPassThrough},
    {"var",                kReduce,    1, 1},
    {"amax",               kReduce,    1, 1,     kPicksByOrder,                   kShapeOnly},
    {"amin",               kReduce,    1, 1,     kPicksByOrder,                   kShapeOnly},
    {"any",                kReduce,    1, 1,     kPredicate},
    {"all",                kReduce,    1, 1,     kPredicate},
    {"argmax",             kAlongAxis, 1, 1,     kRanks},
    {"argmin",             kAlongAxis, 1, 1,     kRanks},
    {"sort",               kAlongAxis, 1, 1,     kPicksByOrder},
    {"softmax",            kAlongAxis, 1, 1},
    {"log_softmax",        kAlongAxis, 1, 1},
    {"cumsum",             kAlongAxis, 1, 1},
    {"glu",                kAlongAxis, 1, 1},
    {"layer_norm",         kRows,      1, 3,     0,                               kStatic},
    {"rms_norm",           kRows,      1, 2},

    {"matmul",             kMatmul,    2, 3,     0,                               kStatic},
    {"bmm",                kMatmul,    2, 2,     0,                               kStatic},
    {"mm",                 kMatmul,    2, 2,     0,                               kStatic},
    {"addmm",              kMatmul,    3, 3,     0,                               kStatic},
    {"linear",             kMatmul,    2, 3,     0,                               kStaticOrDynamic},

    {"conv",               kWindow,    2, 3,     0,                               kStatic},
    {"max_pool",           kWindow,    1, 1,     kPicksByOrder | kPerChannel,     kShapeOnly},
    {"avg_pool",           kWindow,    1, 1,     kAverages | kPerChannel,         kPassThrough},
    {"adaptive_avg_pool",  kWindow,    1, 1,     kAverages | kPerChannel,         kPassThrough},
    {"resize_nearest",     kWindow,    1, 1,     kCopies | kPerChannel,           kPassThrough},
    {"resize",             kWindow,    1, 1,     kAverages | kPerChannel,         kPassThrough},
    {"pad_edge",           kWindow,    1, 1,     kMovement | kPerChannel},
    {"group_norm",         kWindow,    1, 3,     0,                               kStatic},
    {"instance_norm",      kWindow,    1, 3,     0,                               kStatic},
};
// clang-format on

}  // namespace operator_table

absl::Span<const OperatorInfo> AllOperators() { return operator_table::kRowsOfTable; }

const OperatorInfo* FindOperator(absl::string_view name) {
  static const auto* const by_name = [] {
    auto* map = new absl::flat_hash_map<absl::string_view, const OperatorInfo*>();
    for (const OperatorInfo& info : AllOperators()) map->emplace(info.name, &info);
    return map;
  }();
  const auto found = by_name->find(name);
  return found == by_name->end() ? nullptr : found->second;
}

bool HasTrait(absl::string_view name, Trait trait) {
  const OperatorInfo* info = FindOperator(name);
  return info != nullptr && info->Has(trait);
}

bool HasForm(absl::string_view name, Form form) {
  const OperatorInfo* info = FindOperator(name);
  return info != nullptr && info->form == form;
}

}  // namespace tautomer::internal
