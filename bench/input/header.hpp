#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "input/fields.hpp"
#include "input/points.hpp"

namespace farfold::bench {

/// What stands before the names in a LAMMPS dump.
inline constexpr std::string_view lammps_header = "ITEM: ATOMS";

/// A name for each column, as written.
using Names = std::vector<std::string>;
/// The columns of x, y, z and the charge, counted from 0.
using Picks = std::array<std::optional<std::size_t>, 4>;

/// The names in `line`, without a comment sign before them. A unit in brackets stays with its name.
Names names_in(std::string_view line, char separator);

/// Whether some of `names` are typical of a header, such as `charge`, or `px` beside `py`.
bool are_typical(const Names& names);

/// The one column at the position, or of the name, `choice`. Case and units need not match.
std::optional<std::size_t> find_column(const Names& names, const std::string& choice);

/// The columns that the user chose, or else x, y and z, if each is there exactly once.
std::optional<Picks> find_columns(const Names& names, const Columns& columns);

/// The column beside `picks` that is named like a charge.
std::optional<std::size_t> find_charge(Names names, const Picks& picks);

/// Whether `name` is that of an index or a label.
bool is_label(std::string_view name);

/// What a text that is no header says of the columns. `plain` is how they are read without one.
enum class Order { unstated, plain, other };

/// The order in which `text` mentions x, y, z and the charge, for rows of `width` columns.
Order order_in(std::string_view text, std::size_t width, const Columns& columns);

/// The end of a refusal, which lists `names` and says how to choose among them.
std::string advice(const Names& names, const Columns& columns);

}  // namespace farfold::bench
