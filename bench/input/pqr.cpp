#include <algorithm>
#include <cctype>

#include "input/fields.hpp"
#include "input/formats.hpp"
#include "input/number.hpp"

namespace farfold::bench {
namespace {

/// x, y, z, the charge and the radius.
constexpr std::size_t atom_values = 5;

constexpr std::array<std::string_view, 47> other_records = {
    "ANISOU", "AUTHOR", "CAVEAT", "CISPEP", "COMPND", "CONECT", "CRYST", "DBREF",
    "END",    "ENDMDL", "EXPDTA", "FORMUL", "HEADER", "HELIX",  "HET",   "HETNAM",
    "HETSYN", "JRNL",   "KEYWDS", "LINK",   "MASTER", "MDLTYP", "MODEL", "MODRES",
    "MTRIX",  "NUMMDL", "OBSLTE", "ORIGX",  "REMARK", "REVDAT", "SCALE", "SEQADV",
    "SEQRES", "SHEET",  "SIGATM", "SIGUIJ", "SITE",   "SOURCE", "SPLIT", "SPRSDE",
    "SSBOND", "TER",    "TITLE",  "TURN",   "TVECT",  "HYDBND", "SLTBRG"};

/// The capitals that start a record. A long serial number may follow them without a gap.
std::string_view record_name(std::string_view line) {
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  const std::size_t end = line.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ");
  const bool whole = end == std::string_view::npos || line[end] == ' ' || line[end] == '\t' ||
                     std::isdigit(static_cast<unsigned char>(line[end])) != 0;
  return whole ? line.substr(0, end) : std::string_view();
}

/// Whether `text` is like `pattern`, where 9 stands for a digit and ? for anything.
bool starts_like(std::string_view text, std::string_view pattern) {
  return std::ranges::equal(text.substr(0, pattern.size()), pattern, [](char c, char wanted) {
    return wanted == '9' ? c >= '0' && c <= '9' : wanted == '?' || c == wanted;
  });
}

/// Whether a number starts at `i` with no gap before it, as -100.500 and 1000.500 do in 8 columns.
bool touches(std::string_view line, std::size_t i) {
  if (starts_like(line.substr(i - 1), "9-")) return true;
  if (i < 4 || !starts_like(line.substr(i - 4), ".9999999.999")) return false;
  // A fourth decimal would mean other columns, unless the next number starts there.
  return !starts_like(line.substr(i + 8), "9") || starts_like(line.substr(i + 8), "9999.");
}

Fields atom_fields(std::string_view line) {
  Fields fields;
  std::size_t first = 0;
  for (std::size_t i = 1; i <= line.size(); ++i) {
    if (i < line.size() && line[i] != ' ' && line[i] != '\t' && !touches(line, i)) continue;
    first = std::min(line.find_first_not_of(" \t", first), i);
    if (i > first) fields.push_back(line.substr(first, i - first));
    first = i;
  }
  return fields;
}

/// Whether an atom has PDB's columns: x, y and z from the 31st, an occupancy, a temperature factor.
bool has_pdb_columns(std::string_view line) {
  return line.size() > 30 && starts_like(line.substr(30), "???9.999???9.999???9.999  9.99??9.99") &&
         trimmed(line.substr(66, 1)).empty();
}

/// As in 52, with a chain before it (A1052) or an insertion code after it (52B).
bool is_residue_number(std::string_view field) {
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0; };
  if (is_letter(field.front())) field.remove_prefix(1);
  if (!field.empty() && is_letter(field.back())) field.remove_suffix(1);
  return !field.empty() && field.find_first_not_of("-0123456789") == std::string_view::npos;
}

/// The chain is optional, so values are counted from the end, and the residue number before them
/// shows that none is missing.
Row read_atom(const Lines& lines) {
  Fields fields = atom_fields(lines.text());
  const bool element_last =
      fields.back().size() <= 2 && std::isalpha(static_cast<unsigned char>(fields.back()[0])) != 0;
  if (element_last) fields.pop_back();
  if (fields.size() < atom_values + 4 || !is_residue_number(fields.end()[-1 - int{atom_values}])) {
    lines.refuse_line("an atom must end in its residue number, x, y, z, charge and radius");
  }
  const auto values = fields.end() - atom_values;
  Row row{};
  for (std::size_t i = 0; i < row.size(); ++i) {
    row[i] = lines.finite(parse_number(values[i]), values[i], quantities[i]);
  }
  static_cast<void>(lines.finite(parse_number(fields.back()), fields.back(), "the radius"));
  return row;
}

}  // namespace

bool is_atom(std::string_view line) {
  const std::string_view name = record_name(line);
  return name == "ATOM" || name == "HETATM";
}

bool is_record(std::string_view line) {
  return std::ranges::find(other_records, record_name(line)) != other_records.end();
}

Points read_pqr(Lines& lines, bool named_pqr) {
  // PQR may have PDB's columns too. Then it shows itself by a negative charge, or by its name and
  // the lack of an element in column 78.
  const auto like_pdb = [&] {
    return has_pdb_columns(lines.text()) && (!named_pqr || trimmed(lines.text()).size() >= 78);
  };
  bool pdb = true;
  Points points;
  do {
    const std::string_view text = lines.text();
    if (is_atom(text)) {
      pdb = pdb && like_pdb();
      try {
        add_point(points, read_atom(lines));
      } catch (const Error&) {
        if (!pdb) throw;  // otherwise a large temperature factor, or a segment after it
        break;
      }
    } else if (record_name(text) == "MODEL") {
      points.note = "only the first model is read";
      break;
    } else if (!trimmed(text).starts_with('#') && !is_record(text)) {
      lines.refuse_line(shown(text), " is not a PQR record");
    }
  } while (lines.next());
  if (pdb) refuse(pdb_refusal);
  return points;
}

}  // namespace farfold::bench
