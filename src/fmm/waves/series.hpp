#pragma once

// Gegenbauer's series of exp(ikr) / r between two cells (docs/short-waves.md): its coefficients,
// and where to cut it off.

#include <complex>
#include <optional>
#include <vector>

namespace farfold::detail {

/// The cells of one level of a tree, as far as plane waves care.
struct WaveLevel {
  int level;
  double width;
  /// The Gauss nodes in cos(theta) of one octant, and likewise its nodes in phi.
  int nodes;
  /// Of the series. None if plain M2L serves the level, and its patterns are only passed on.
  std::optional<int> degree;
};

/// What a translation adds to a pair's error, as a root mean square and times the cells' width.
struct WaveErrors {
  double truncation, rounding;
};

/// Whether cells are in the range of plane waves. `kw` is the wavenumber times their width.
bool is_wide(std::complex<double> kw);
/// In wavelengths.
inline constexpr double widest_wave_cell = 64;

struct WaveDegree {
  int degree;
  double error;  ///< of truncation and rounding
};

/// The least degree that meets `wanted`, or else the one with the least error whose rounding does.
/// The cells are wide.
WaveDegree series_degree(std::complex<double> kw, WaveErrors wanted);

/// `WaveLevel::nodes`, for the cells' own patterns and a series of this degree.
int pattern_nodes(std::complex<double> kw, int degree);

/// [l]: the factor of P_l in the translation across `distance`.
std::vector<std::complex<double>> series_coefficients(std::complex<double> k, double distance,
                                                      int degree);

}  // namespace farfold::detail
