#pragma once

#include "input/lines.hpp"
#include "input/points.hpp"

namespace farfold::bench {

using Row = std::array<double, 4>;
inline constexpr std::array<std::string_view, 4> quantities = {"x", "y", "z", "the charge"};

/// Its atoms look like those of PQR, with the occupancy where the charge would be.
inline constexpr std::string_view pdb_refusal = "PDB holds no charges: convert it to PQR";

void add_point(Points& points, const Row& row);

/// Whether `line` is an ATOM or HETATM record.
bool is_atom(const std::string& line);
/// Whether `line` is any other record of a PQR file.
bool is_record(const std::string& line);

/// Reads from the current line, which is an atom's, to the end. `named_pqr` is whether the file's
/// name says PQR, which counts where its atoms could be those of PDB.
Points read_pqr(Lines& lines, bool named_pqr);
/// Reads columns, or hands over to `read_pqr` if an atom comes before any row of numbers.
Points read_text(Lines lines, const Columns& columns, bool named_pqr);
Points read_npy(std::istream& in, const Columns& columns);
/// Tells the format by its content.
Points read_any(std::istream& in, const Columns& columns, bool named_pqr = false);

}  // namespace farfold::bench
