#include "input/header.hpp"

#include <algorithm>
#include <cctype>

#include "input/lines.hpp"
#include "input/number.hpp"

namespace farfold::bench {
namespace {

constexpr std::string_view charge_words = "q charge charges";
constexpr std::string_view mass_words = "mass weight value";
/// What may stand beside x in the name of a coordinate.
constexpr std::string_view coordinate_words =
    "pos position coord coords coordinate point location centre center centroid atom node vertex"
    " particle utm m km cm mm um \u00b5m nm ft \u00c5 angstrom bohr au pc kpc mpc";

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
  const std::string list = std::string(axis) + " " + std::string(coordinate_words);
  return has_word(name, axis) && std::ranges::all_of(split(plain(name), ' '),
                                                     [&](auto word) { return is_any(word, list); });
}

/// The words of `text` in lower case, without numbers. A colon or an equals sign gives ":".
Names words_in(std::string_view text) {
  std::string spaced;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == ':' || c == '=') {
      spaced += " : ";
    } else {
      spaced += byte > 127 || std::isalpha(byte) != 0 ? static_cast<char>(std::tolower(byte)) : ' ';
    }
  }
  const Fields words = split(spaced, ' ');
  return {words.begin(), words.end()};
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
  for (const std::string_view list : {charge_words, mass_words}) {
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

Order order_in(std::string_view text, std::size_t width, const Columns& columns) {
  const Names words = words_in(text);
  const auto end = words.end();
  const auto is_charge = [](auto& word) {
    return is_any(word, charge_words) || is_any(word, mass_words);
  };
  const auto name_after = [&](auto axis) {
    return std::find_if(axis + 1, end, [](auto& word) {
      return !is_any(word, coordinate_words) && !is_any(word, "and the column");
    });
  };
  for (const std::string prefix : {"", "r", "p", "pos"}) {
    const auto x = std::ranges::find(words, prefix + "x");
    const auto y = std::ranges::find(words, prefix + "y");
    const auto z = std::ranges::find(words, prefix + "z");
    if (x == end || y == end) continue;
    const auto next = name_after(z == end ? y : z);
    const bool charge_next = next != end && is_charge(*next);
    if (z == end) return charge_next ? Order::other : Order::unstated;
    if (x > y || y > z) return Order::other;
    if (width == 3) return Order::plain;
    if (std::any_of(x, z, is_charge)) return Order::other;
    if (width == 4 && charge_next) return Order::plain;
    // Any other word before x may name a column.
    const bool x_first =
        x == words.begin() || is_any(x[-1], ": columns are is the of with as at has have");
    const bool other_charge =
        width == 4 ? next != end && is_label(*next) : std::any_of(z, end, is_charge);
    return x_first && (columns.of_targets || !other_charge) ? Order::plain : Order::other;
  }
  return Order::unstated;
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
