#include "input/header.hpp"

#include <algorithm>
#include <cctype>

#include "input/lines.hpp"
#include "input/number.hpp"

namespace farfold::bench {
namespace {

/// Whether `word` is in `list`, which has spaces between its words.
bool is_any(std::string_view word, std::string_view list) {
  return std::ranges::count(split(list, ' '), word) > 0;
}

/// The words of `name` before any unit in brackets, in lower case and with spaces between them.
std::string plain(std::string_view name) {
  std::string words(name.substr(0, name.find_first_of("([")));
  for (char& c : words) {
    const auto byte = static_cast<unsigned char>(c);
    c = std::ispunct(byte) != 0 ? ' ' : static_cast<char>(std::tolower(byte));
  }
  return words.substr(0, words.find_last_not_of(' ') + 1);
}

bool has_word(std::string_view name, std::string_view list) {
  return std::ranges::any_of(split(plain(name), ' '),
                             [&](auto word) { return is_any(word, list); });
}

/// As pos_x and x_mm are for x, but not velocity_x.
bool is_coordinate(std::string_view name, std::string_view axis) {
  const std::string list = std::string(axis) +
                           " pos position coord coords coordinate point location centre center"
                           " centroid atom node vertex particle utm"
                           " m km cm mm um \u00b5m nm ft \u00c5 angstrom bohr au pc kpc mpc";
  return has_word(name, axis) && std::ranges::all_of(split(plain(name), ' '),
                                                     [&](auto word) { return is_any(word, list); });
}

template <class Test>
std::optional<std::size_t> only(const Names& names, Test test) {
  if (std::ranges::count_if(names, test) != 1) return std::nullopt;
  return std::ranges::find_if(names, test) - names.begin();
}

}  // namespace

Names names_in(std::string_view line, char separator) {
  if (line.starts_with(lammps_header)) line.remove_prefix(lammps_header.size());
  line.remove_prefix(std::min(line.find_first_not_of("#%/ "), line.size()));
  std::string masked(line);
  for (std::size_t i = 0, depth = 0; i < line.size(); ++i) {
    if (line[i] == '(' || line[i] == '[') ++depth;
    if (depth > 0 || line.substr(i, 2) == " (" || line.substr(i, 2) == " [") masked[i] = '_';
    if ((line[i] == ')' || line[i] == ']') && depth > 0) --depth;
  }
  const Fields fields = split(masked, separator);
  Names names;
  for (const std::string_view field : std::span(fields).first(filled(fields))) {
    names.emplace_back(trimmed(line.substr(field.data() - masked.data(), field.size())));
  }
  return names;
}

bool are_typical(const Names& names) {
  return std::ranges::any_of(names, [&](const std::string& name) {
    std::string twin = name;
    std::ranges::replace(twin, 'x', 'y');
    std::ranges::replace(twin, 'X', 'Y');
    return (twin != name && std::ranges::count(names, twin) > 0) ||
           is_any(plain(name), "q charge mass weight value id index lon lat east easting");
  });
}

std::optional<std::size_t> find_column(const Names& names, const std::string& choice) {
  if (is_digits(choice)) {
    const double position = parse_number(choice).value_or(0);
    if (!(position >= 1 && position <= static_cast<double>(names.size()))) return std::nullopt;
    return static_cast<std::size_t>(position) - 1;
  }
  if (const auto column = only(names, [&](auto& name) { return name == choice; })) return column;
  // Points[3] must not find Points[0].
  if (choice.find_first_of("([") != std::string::npos) return std::nullopt;
  return only(names, [&](auto& name) { return !name.empty() && plain(name) == plain(choice); });
}

std::optional<Picks> find_columns(const Names& names, const Columns& columns) {
  const bool chosen = !columns.names.empty();
  const Names wanted = chosen ? columns.names : Names{"x", "y", "z"};
  Picks picks;
  for (std::size_t i = 0; i < (columns.of_targets ? 3 : wanted.size()); ++i) {
    if (wanted[i].empty()) continue;
    picks[i] = find_column(names, wanted[i]);
    if (!picks[i] && !chosen) {
      picks[i] = only(names, [&](auto& name) { return is_coordinate(name, wanted[i]); });
    }
    if (!picks[i]) return std::nullopt;
  }
  return picks;
}

std::optional<std::size_t> find_charge(Names names, const Picks& picks) {
  for (int axis = 0; axis < 3; ++axis) names[*picks[axis]].clear();
  for (const std::string_view list : {"q charge charges", "mass weight value"}) {
    const auto exact = std::ranges::find_if(names, [&](auto& n) { return is_any(plain(n), list); });
    if (exact != names.end()) return exact - names.begin();
    const auto partly = [&](auto& name) { return has_word(name, list) && !is_label(name); };
    if (const auto column = only(names, partly)) return column;
  }
  return std::nullopt;
}

bool is_label(std::string_view name) {
  return name.empty() || has_word(name, "id index idx serial fid objectid unnamed") ||
         is_any(plain(name), "i n no nr row name label type element atom mol node");
}

std::string advice(const Names& names, const Columns& columns) {
  constexpr std::size_t most = 64;
  std::string text = "; the columns are ";
  for (std::size_t i = 0; i < std::min(names.size(), most); ++i) {
    text += (i > 0 ? ", " : "") + std::to_string(i + 1) + " " + shown(names[i]);
  }
  return text + (names.size() > most ? " and more" : "") + ": choose by name or position with " +
         (columns.of_targets ? "--columns or --target-columns X,Y,Z" : "--columns X,Y,Z[,Q]");
}

}  // namespace farfold::bench
