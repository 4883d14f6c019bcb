#include "egraph/extract/components.h"

#include <boost/graph/compressed_sparse_row_graph.hpp>
#include <boost/graph/strong_components.hpp>
#include <utility>

namespace tautomer::internal {

Components FindComponents(const ChoiceGraph& graph) {
  std::vector<std::pair<uint32_t, uint32_t>> edges;
  for (uint32_t id = 0; id < graph.class_count(); ++id) {
    for (const uint32_t node : graph.members[id]) {
      for (const uint32_t child : graph.children[node]) edges.emplace_back(id, child);
    }
  }
  using boost::no_property;
  const boost::compressed_sparse_row_graph<boost::directedS, no_property, no_property, no_property,
                                           uint32_t, uint32_t>
      class_graph(boost::edges_are_sorted, edges.begin(), edges.end(), graph.class_count());
  Components components{.of_class = std::vector<uint32_t>(graph.class_count())};
  const size_t count = boost::strong_components(
      class_graph, boost::make_iterator_property_map(components.of_class.begin(),
                                                     get(boost::vertex_index, class_graph)));
  components.classes = Jagged<uint32_t>::Group(count, [&](auto emit) {
    for (uint32_t id = 0; id < graph.class_count(); ++id) emit(components.of_class[id], id);
  });
  return components;
}

}  // namespace tautomer::internal
