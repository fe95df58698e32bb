#include "options.hpp"

#include <span>

#include "views.hpp"

using namespace farfold::c;

namespace {

struct Field {
  std::string_view name;
  std::size_t offset, bytes;
  bool is_real;
};

struct Description {
  std::span<const std::byte> defaults;
  std::span<const Field> fields;
};

// NOLINTBEGIN(bugprone-macro-parentheses): types and members
#define FARFOLD_AS_ENTRY(option, type, field, extent, ...) \
  {#field, offsetof(This, field), sizeof(type extent), std::same_as<type, double>},
#define FARFOLD_ENTRY(kind, name, value) FARFOLD_C_##kind(FARFOLD_AS_ENTRY, name, value)
#define FARFOLD_DESCRIBE(Options, Struct, TABLE)                \
  if (name == #Struct) {                                        \
    using This = Struct;                                        \
    static constexpr This defaults = FARFOLD_INIT(This, TABLE); \
    static constexpr Field fields[] = {TABLE(FARFOLD_ENTRY)};   \
    return {std::as_bytes(std::span(&defaults, 1)), fields};    \
  }
// NOLINTEND(bugprone-macro-parentheses)

Description describe(const char* type) {
  const std::string_view name = &required("type", type);
  FARFOLD_EACH_STRUCT(FARFOLD_DESCRIBE)
  refuse("type is ", name, ", which is no struct of options");
}

}  // namespace

farfold_status farfold_options_init(const char* type, void* options, size_t room) {
  return call([&] {
    const std::span<const std::byte> defaults = describe(type).defaults;
    if (room < defaults.size())
      refuse("room is ", room, ", but ", type, " needs ", defaults.size());
    std::ranges::copy(defaults, &required("options", static_cast<std::byte*>(options)));
  });
}

farfold_status farfold_options_set(const char* type, void* options, const char* field,
                                   farfold_in value) {
  return call([&] {
    const std::span<const Field> fields = describe(type).fields;
    const std::string_view name = &required("field", field);
    const auto found = std::ranges::find(fields, name, &Field::name);
    const std::size_t size = required("options", static_cast<std::size_t*>(options));
    if (found == fields.end() || found->offset + found->bytes > size) {
      refuse<farfold::ErrorCode::unsupported>(type, " has no field ", name);
    }
    require_type(name, value.type, found->is_real ? FARFOLD_F64 : FARFOLD_I64);
    const auto count = static_cast<std::int64_t>(found->bytes / 8);
    if (value.size != count) refuse(name, " has the size ", value.size, ", but must have ", count);
    std::memcpy(static_cast<char*>(options) + found->offset,
                &required(name, static_cast<const char*>(value.data)), found->bytes);
  });
}
