#pragma once

#include <cstdint>

#include "tree/backend/backend.hpp"

namespace farfold::detail::FARFOLD_BACKEND {

/// Sorts items by the words `first_word` to `last_word` of their keys, where `key(item, word)`
/// gives one. Equal items keep their order. Fills `order` with the items, and `keys` with their
/// last words.
template <class Key>
void sort_by_words(Workspace& workspace, std::int64_t count, Key key, int first_word, int last_word,
                   std::uint64_t* keys, std::int32_t* order) {
  for (int word = first_word; word <= last_word; ++word) {
    for_each(workspace, count, [=] FARFOLD_WORKER(std::int64_t i) {
      if (word == first_word) order[i] = static_cast<std::int32_t>(i);
      keys[i] = key(order[i], word);
    });
    sort_by_key(workspace, keys, order, count);
  }
}

}  // namespace farfold::detail::FARFOLD_BACKEND
