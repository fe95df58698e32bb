#include "input/formats.hpp"

namespace farfold::bench {
namespace {

/// A long serial number may follow the name without a gap.
bool is_named(const std::string& line, const std::string& names) {
  return search(line, "^[ \t]*(" + names + ")([ \t0-9]|$)") == 0;
}

/// Numbers may touch, as -100.500 and 1000.500 do in 8 columns. A fourth decimal would mean other
/// columns, unless the next number starts there. An atom's name may hold a quote.
Fields atom_fields(std::string line) {
  const std::string wide = R"(\.[0-9]{7}\.[0-9]{3}([^0-9]|[0-9]{4}\.|$))";
  for (std::size_t at = 0; (at = search(line, wide)) != line.npos;) line.insert(at + 4, 1, ' ');
  for (std::size_t at = 0; (at = search(line, "[0-9]-")) != line.npos;) line.insert(at + 1, 1, ' ');
  std::erase(line, '"');
  return split(line, ' ');
}

/// The chain is optional, so values are counted from the end, after any element. The residue number
/// before them, as in 52, A1052 or 52B, shows that none is missing.
Row read_atom(Lines& lines) {
  Fields fields = atom_fields(lines.current.text);
  if (matches(fields.back(), "[A-Za-z].?")) fields.pop_back();
  if (fields.size() < 9 || !matches(fields.end()[-6], "[A-Za-z]?[-0-9]+[A-Za-z]?")) {
    lines.current.refuse("an atom must end in its residue number, x, y, z, charge and radius");
  }
  Row row{};
  for (int i = 0; i < 4; ++i) row[i] = lines.value(fields.end()[i - 5], quantities[i]);
  lines.value(fields.back(), "the radius");
  return row;
}

}  // namespace

bool is_atom(const std::string& line) { return is_named(line, "ATOM|HETATM"); }

bool is_record(const std::string& line) {
  return is_named(line,
                  "ANISOU|AUTHOR|CAVEAT|CISPEP|COMPND|CONECT|CRYST|DBREF|END|ENDMDL|EXPDTA|FORMUL|"
                  "HEADER|HELIX|HET|HETNAM|HETSYN|HYDBND|JRNL|KEYWDS|LINK|MASTER|MDLTYP|MODEL|"
                  "MODRES|MTRIX|NUMMDL|OBSLTE|ORIGX|REMARK|REVDAT|SCALE|SEQADV|SEQRES|SHEET|SIGATM|"
                  "SIGUIJ|SITE|SLTBRG|SOURCE|SPLIT|SPRSDE|SSBOND|TER|TITLE|TURN|TVECT");
}

Points read_pqr(Lines& lines, bool named_pqr) {
  // x, y and z from column 31, an occupancy and a temperature factor. PQR may have these too. Then
  // it shows itself by a negative charge, or by its name and the lack of an element in column 78.
  const std::string pdb_columns =
      R"(.{30}(...[0-9]\.[0-9]{3}){3}  [0-9]\.[0-9]{2}..[0-9]\.[0-9]{2}([[:blank:]].*)?)";
  bool pdb = true;
  Points points;
  do {
    const std::string& text = lines.current.text;
    if (is_atom(text)) {
      pdb = pdb && matches(text, pdb_columns) && (!named_pqr || trimmed(text).size() >= 78);
      try {
        add_point(points, read_atom(lines));
      } catch (const Error&) {
        if (!pdb) throw;  // otherwise a large temperature factor, or a segment after it
        break;
      }
    } else if (is_named(text, "MODEL")) {
      points.note = "only the first model is read";
      break;
    } else if (!trimmed(text).starts_with('#') && !is_record(text)) {
      lines.current.refuse(shown(text), " is not a PQR record");
    }
  } while (lines.next());
  if (pdb) refuse(pdb_refusal);
  return points;
}

}  // namespace farfold::bench
