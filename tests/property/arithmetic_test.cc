// Chains of the float arithmetic that equations match. All extents are alike and views lie between
// the nodes, so that shapes catch no mistake.
#include <gtest/gtest.h>

#include <cstdlib>
#include <map>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "property/properties.h"
#include "support/graphs.h"

namespace tautomer::testing {
namespace {

// Each takes `X`, of four axes of extent 2, to `Y` with as many elements. `{a|b}` is either, and
// `C`, `V`, `W` and `K` are a constant that broadcasts, a vector, a matrix and a kernel.
constexpr const char* kArithmeticSteps[] = {
    "Y = {mul|add|sub}({X, C|C, X})",
    "Y = {mul|add}({X, C|C, X})",
    "Y = {mul|add|sub|div|rsub}(X, other={0|1|0.3|-2.0})",
    "Y = {add|sub}(X, C, alpha=2)",
    "Y = {linear|matmul}(X, W{|, V})",
    "Y = matmul(X, {W|X}, C, transpose_{a|b}=true)",
    "Y = conv(X, K{|, V}{|, transposed=true})",
    "const Yk: f32[2,1,1,1] = random(9); Y = conv(X, Yk{|, V}, groups=2{|, transposed=true})",
    "const Yv: f32[2] = [0.5, 3]; Y = batch_norm(X, V, Yv{|, V, V}, axis={1|1|3}, eps=0.001)",
    "Y = permute(X, dims=[{0,2,3,1|0,3,1,2|1,0,2,3|0,1,3,2}])",
    "Ya: [{4,4|2,8|8,2}] = view(X); Yb = permute(Ya, dims=[1,0]); Y: [2,2,2,2] = view(Yb)",
    "Y = {relu(X)|hardtanh(X)|clamp(X, max=0.5)|clamp(X, min=-0.5, max=6)}",
    "Y = {layer_norm(X, V, V|layer_norm(X|rms_norm(X, V}, rank=1, eps=0.01)",
    "Ya = sum(X, axes=[{1|3|0,2}], keepdim=true); Y = add(X, Ya)",
    "Ya = tanh(X); Y = pow(Ya, other={1|2|3})",
    "Ya = sigmoid(X); Y = {mul(X, Ya)|silu(X)|gelu(X)}",
};

class ArithmeticGraph {
 public:
  explicit ArithmeticGraph(int seed) : random_(seed) {}

  std::string Text() {
    std::string text = "input y0: f32[2,2,2,2]\n";
    const size_t length = 2 + random_() % 6;
    for (size_t i = 1; i <= length; ++i) {
      const std::string y = absl::StrCat("y", i);
      const std::string step =
          absl::StrCat("const C: f32[{|1|2|2,1|2,1,1|2,1,1|1,2,1,1|2,1,1,1|2,2|2,2,2,2}] = random(",
                       i, "); const V: f32[2] = random(1", i, "); const W: f32[2,2] = random(2", i,
                       "); const K: f32[2,2,1,1] = random(3", i, ")\n",
                       kArithmeticSteps[random_() % std::size(kArithmeticSteps)], "\n");
      text += absl::StrReplaceAll(Chosen(step), {{"X", absl::StrCat("y", i - 1)},
                                                 {"Y", y},
                                                 {"C", y + "_c"},
                                                 {"V", y + "_v"},
                                                 {"W", y + "_w"},
                                                 {"K", y + "_k"}});
    }
    return absl::StrCat(text, "output y", length, random_() % 4 == 0 ? ", y1" : "");
  }

 private:
  std::string Chosen(std::string text) {
    for (size_t open = 0; (open = text.find('{')) != std::string::npos;) {
      const size_t length = text.find('}') - open;
      const std::vector<std::string> choices =
          absl::StrSplit(text.substr(open + 1, length - 1), '|');
      text.replace(open, length + 1, choices[random_() % choices.size()]);
    }
    return text;
  }

  std::mt19937 random_;
};

TEST(Properties, HoldForRandomArithmetic) {
  const Profile profiles[] = {
      Must(Profile::Load(TAUTOMER_SOURCE "/tests/rewrites/cases/algebra.toml")),
      Must(Profile::Load("xnnpack")), Must(Profile::Load("portable"))};
  const char* setting = std::getenv("TAUTOMER_GRAPHS");
  const int count = setting != nullptr ? std::stoi(setting) : 300;
  std::map<std::string, int> tally;
  for (int seed = 0; seed < count; ++seed) {
    const std::string text = ArithmeticGraph(seed).Text();
    const Verdict verdict = CheckProperties(Parse(text), profiles[seed % 3], seed % 4 == 0);
    EXPECT_EQ(verdict.broken, "") << "Seed " << seed << ":\n" << text << "\n" << verdict.details;
    for (const std::string& event : verdict.events) ++tally[event];
  }
  for (const char* rule : {"scale_weights", "shift_bias", "scale_inputs", "merge_clamps"}) {
    EXPECT_GE(tally[rule], count / 300) << rule;
  }
}

}  // namespace
}  // namespace tautomer::testing
