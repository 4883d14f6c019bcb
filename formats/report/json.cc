#include <nlohmann/json.hpp>

#include "tautomer/report_json.h"

namespace tautomer {
namespace {

using Json = nlohmann::ordered_json;

// Goes up when a key is removed or changes its meaning.
constexpr int kReportVersion = 1;

Json TotalsJson(const std::map<std::string, OperatorTotals>& by_operator) {
  Json json = Json::object();
  for (const auto& [op, totals] : by_operator) {
    json[op] = {
        {"count", totals.count}, {"cost", totals.cost}, {"overhead_bytes", totals.overhead_bytes}};
  }
  return json;
}

template <typename Item, typename Convert>
Json ListJson(const std::vector<Item>& items, Convert convert) {
  Json json = Json::array();
  for (const Item& item : items) json.push_back(convert(item));
  return json;
}

Json GroupJson(const NodeGroup& group) {
  return {{"module", group.module}, {"op", group.op},         {"count", group.count},
          {"cost", group.cost},     {"reason", group.reason}, {"advice", group.advice}};
}

Json StretchJson(const Stretch& stretch) {
  return {{"delegated", stretch.delegated}, {"nodes", stretch.nodes}, {"cost", stretch.cost}};
}

Json PortJson(const Port& port) {
  return {{"name", port.name},
          {"type", port.type},
          {"scale", port.scale},
          {"zero_point", port.zero_point},
          {"nhwc_saves", port.nhwc_saves},
          {"codes_save", port.codes_save}};
}

}  // namespace

std::string ToJson(const Report& report, const Verification* verification, const Census* census) {
  Json json = {
      {"version", kReportVersion},
      {"backend", report.backend},
      {"cost_before", report.cost_before},
      {"cost_after", report.cost_after},
      {"proven_optimal", report.proven_optimal},
      {"stop_reason", report.stop_reason},
      {"layout_cap_hit", report.layout_cap_hit},
      {"seconds", report.seconds},
      {"rounds", report.rounds},
      {"enodes", report.enodes},
      {"eclasses", report.eclasses},
      {"before", TotalsJson(report.before)},
      {"after", TotalsJson(report.after)},
      {"rules", report.rules},
      {"applied", report.applied},
      {"rounded", report.rounded},
      {"grown", report.grown},
      {"unsupported", Json::array()},
      {"lossy", Json::array()},
      {"repairs", Json::array()},
      {"sources", report.sources},
      {"removed", Json::array()},
      {"remaining", Json::array()},
      {"unit", report.unit},
      {"dearest", ListJson(report.dearest, GroupJson)},
      {"stretches_before", ListJson(report.stretches_before, StretchJson)},
      {"stretches_after", ListJson(report.stretches_after, StretchJson)},
      {"inputs", ListJson(report.inputs, PortJson)},
      {"outputs", ListJson(report.outputs, PortJson)},
  };
  for (const UnsupportedNode& node : report.unsupported) {
    json["unsupported"].push_back({{"name", node.name}, {"op", node.op}, {"reason", node.reason}});
  }
  for (const LossyRewrite& rewrite : report.lossy) {
    json["lossy"].push_back(
        {{"rule", rewrite.rule}, {"node", rewrite.node}, {"error_bound", rewrite.error_bound}});
  }
  for (const Repair& repair : report.repairs) {
    json["repairs"].push_back({{"node", repair.node}, {"reason", repair.reason}});
  }
  for (const RemovedNode& node : report.removed) {
    json["removed"].push_back(
        {{"name", node.name}, {"op", node.op}, {"bytes", node.bytes}, {"rules", node.rules}});
  }
  for (const RemainingNode& node : report.remaining) {
    json["remaining"].push_back({{"name", node.name},
                                 {"op", node.op},
                                 {"bytes", node.bytes},
                                 {"cause", node.cause},
                                 {"reason", node.reason}});
  }
  if (verification != nullptr) {
    json["verification"] = {{"identical", verification->identical()},
                            {"trials", verification->trials},
                            {"difference", verification->difference},
                            {"max_error", verification->max_error},
                            {"held_to_float64", verification->held_to_float64},
                            {"original_float64_error", verification->original_float64_error},
                            {"changed_float64_error", verification->changed_float64_error},
                            {"unchecked", verification->unchecked}};
  }
  if (census != nullptr) {
    json["census"] = {{"nodes_before", census->nodes_before},
                      {"nodes_after", census->nodes_after},
                      {"operations", census->operations},
                      {"opaque", Json::array()}};
    for (const OpaqueNodes& nodes : census->opaque) {
      json["census"]["opaque"].push_back(
          {{"op", nodes.op}, {"count", nodes.count}, {"reason", nodes.reason}});
    }
  }
  // A model's names need not be UTF-8.
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace tautomer
