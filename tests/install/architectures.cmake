# The choice of CUDA architectures, on machines that are given as lists. Run it with cmake -P.
cmake_minimum_required(VERSION 3.25)
include(${CMAKE_CURRENT_LIST_DIR}/../../cmake/Architectures.cmake)

# As nvcc lists them: not in order.
set(known 50 61 70 72 75 80 86 90 100 110 103 120 121)

# `expected` is what M2L's kernels are compiled for.
function(expect wanted cards expected)
  farfold_choose_architectures(chosen "${wanted}" "${cards}" "${known}")
  farfold_add_wgmma(chosen "${chosen}")
  if(NOT chosen STREQUAL expected)
    message(SEND_ERROR "'${wanted}' with the cards '${cards}' gives '${chosen}', not '${expected}'")
  endif()
endfunction()

# An H100 gets wgmma, and later cards get PTX.
expect("" 90 "90a-real;90-virtual")
expect(native "90;90" "90a-real;90-virtual")
expect(90 "" "90a-real;90-virtual")
expect("" "" "75-real;80-real;90a-real;90-virtual")
expect(all-major 86 "75-real;80-real;90a-real;100-real;110-real;120-real;120-virtual")
expect(all "" "75-real;80-real;86-real;90a-real;100-real;103-real;110-real;120-real;121-real;120-virtual")

# What is spelled out stays.
expect("75-real;90-real" 86 "75-real;90a-real")
expect("90-virtual;100a" 90 "90-virtual;100a")
expect(OFF 90 OFF)

# Old cards are left out.
expect("" "61;86" 86)
expect(native "120;70" 120)
expect("61-real;72;75" "" 75)
expect("" 61 "75-real;80-real;90a-real;90-virtual")
expect(native 61 "")
expect(61 90 "")

# So is machine code for a card that is newer than nvcc.
expect("" "130;86" "121-virtual;86")
expect(native 107 103-virtual)
