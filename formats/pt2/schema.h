// The pieces of torch/_export/serde/schema.py, to and from JSON. A decoder throws a Json::exception
// where the JSON has another form.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "formats/aten/program.h"

namespace tautomer::internal::pt2 {

using Json = nlohmann::json;

inline constexpr int kSchemaMajor = 8;
// How an argument is passed.
inline constexpr int kByPosition = 1;
inline constexpr int kByKeyword = 2;

// "aten.add.Tensor" for "torch.ops.aten.add.Tensor", and back.
std::string DecodeTarget(const Json& target);
std::string EncodeTarget(const std::string& target);

// Whether a node's metadata says that it comes from a linear layer.
bool IsPartOfLinear(const Json& node);
// The innermost module that it names.
std::string ModuleOf(const Json& node);

aten::Size DecodeSize(const Json& size);
Json EncodeSize(const aten::Size& size);

// A tensor's encoding is the index of its device in `devices`, which starts with the CPU.
aten::Value DecodeTensor(const Json& meta, std::vector<Json>& devices);
Json EncodeTensor(const aten::Value& value, const std::vector<Json>& devices, bool requires_grad);

aten::Argument DecodeArgument(const Json& argument);
// `is_size` tells the name of a SymInt from that of a tensor.
Json EncodeArgument(const aten::Argument& argument,
                    absl::FunctionRef<bool(const std::string&)> is_size);

// The names of the values that an argument, a list of them or a spec mentions, in order.
std::vector<std::string> NamesIn(const Json& json);
// `json` with `values` in their place.
Json WithValues(Json json, const std::vector<aten::Argument>& values);

}  // namespace tautomer::internal::pt2
