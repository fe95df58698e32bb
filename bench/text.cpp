#include "text.hpp"

#include <cmath>
#include <filesystem>
#include <iomanip>
#include <sstream>

namespace farfold::bench {

std::string decimal(double value) {
  int places = 0;
  while (places < 4 && value * std::pow(10, places) < 100) ++places;
  std::ostringstream text;
  text << std::fixed << std::setprecision(places) << value;
  return text.str();
}

std::string describe(const PointOptions& points) {
  if (points.file) return std::filesystem::path(*points.file).filename().string();
  return points.distribution.value_or("") + " of " + std::to_string(points.count);
}

std::string describe(const CommonOptions& common, const Site& site) {
  std::ostringstream text;
  text << "tolerance " << common.tolerance << ", " << common.precision << " on " << site.hardware;
  if (site.device == "cpu") {
    text << ", " << site.threads << (site.threads == 1 ? " thread" : " threads");
  }
  return text.str();
}

std::string describe_miss(std::string_view what, double error, double tolerance) {
  std::ostringstream text;
  text << "farfold-bench: the error of " << what << ", " << error
       << ", is not within the tolerance " << tolerance;
  return text.str();
}

}  // namespace farfold::bench
