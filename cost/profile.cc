#include "tautomer/profile.h"

#include <utility>

#include "cost/backend.h"

namespace tautomer {

Profile::Profile(std::shared_ptr<const internal::Backend> backend) : backend_(std::move(backend)) {}

Profile Profile::WithCost(CostFunction function) const {
  auto backend = std::make_shared<internal::Backend>(*backend_);
  backend->cost_function = std::move(function);
  return Profile(std::move(backend));
}

const std::string& Profile::name() const { return backend_->name; }
const std::string& Profile::description() const { return backend_->description; }

std::map<std::string, std::string> Profile::axis_signatures() const {
  return {backend_->signatures.begin(), backend_->signatures.end()};
}

}  // namespace tautomer
