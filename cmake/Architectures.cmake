# Chooses the CUDA architectures. These functions only map lists, so tests need no card.

# `wanted` is as CMAKE_CUDA_ARCHITECTURES, or empty. `cards` are this machine's, and `known` those
# that nvcc compiles for, as numbers such as 86. The result names each architecture, and none below
# 75, which lack the tensor cores' instructions.
function(farfold_choose_architectures result wanted cards known)
  set(too_old "^([1-6][0-9]|7[0-4])(-|$)")
  list(FILTER cards EXCLUDE REGEX ${too_old})
  list(FILTER known EXCLUDE REGEX ${too_old})
  list(SORT known COMPARE NATURAL)

  set(chosen ${wanted})
  if(wanted STREQUAL "" AND NOT cards)
    set(chosen 75-real 80-real 90)
  elseif(wanted MATCHES "^(native)?$")
    set(chosen)
    foreach(card IN LISTS cards)
      # A card that nvcc does not know runs the PTX of the last one before it.
      foreach(architecture IN LISTS known)
        if(architecture LESS card)
          set(nearest ${architecture}-virtual)
        elseif(architecture EQUAL card)
          set(nearest ${card})
        endif()
      endforeach()
      list(APPEND chosen ${nearest})
    endforeach()
  elseif(wanted MATCHES "^all(-major)?$")
    set(majors ${known})
    list(FILTER majors INCLUDE REGEX "^75$|0$")
    list(GET majors -1 last_major)
    set(chosen ${known})
    if(wanted STREQUAL "all-major")
      set(chosen ${majors})
    endif()
    list(TRANSFORM chosen APPEND -real)
    list(APPEND chosen ${last_major}-virtual)
  endif()
  list(FILTER chosen EXCLUDE REGEX ${too_old})
  list(REMOVE_DUPLICATES chosen)
  set(${result} "${chosen}" PARENT_SCOPE)
endfunction()

# sm_90a runs on the same cards as sm_90, and adds wgmma. Its PTX runs on no later card, so the
# PTX stays that of sm_90.
function(farfold_add_wgmma result architectures)
  list(TRANSFORM architectures REPLACE "^90-real$" "90a-real")
  list(TRANSFORM architectures REPLACE "^90$" "90a-real;90-virtual")
  set(${result} "${architectures}" PARENT_SCOPE)
endfunction()
