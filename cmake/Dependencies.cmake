# Each library is taken from the system or CMAKE_PREFIX_PATH if it is there, and fetched if not.
# Thrust comes with CUDA, and only CUDA code uses it.
include(FetchContent)

find_package(OpenMP REQUIRED COMPONENTS CXX)

# A function, so that the options below reach no other project.
function(farfold_need package version repository tag)
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  set(CMAKE_POLICY_VERSION_MINIMUM 3.10)
  set(BUILD_TESTING OFF)
  set(HWY_ENABLE_CONTRIB OFF)
  set(HWY_ENABLE_EXAMPLES OFF)
  set(HWY_ENABLE_INSTALL OFF)
  set(HWY_ENABLE_TESTS OFF)
  set(INSTALL_GTEST OFF)
  FetchContent_Declare(${package} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON
                       SYSTEM ${ARGN} FIND_PACKAGE_ARGS ${version} CONFIG)
  FetchContent_MakeAvailable(${package})
endfunction()

# Eigen 3.4 refuses a range of versions such as 3.4...<6, so each is asked for in turn. A search
# that fails forgets the folder that it was given.
set(farfold_eigen_dir "${Eigen3_DIR}")
find_package(Eigen3 5 CONFIG QUIET)
if(NOT Eigen3_FOUND)
  set(Eigen3_DIR "${farfold_eigen_dir}" CACHE PATH "The folder of Eigen3Config.cmake" FORCE)
  # Eigen's own CMakeLists.txt would add its tests and change our flags. SOURCE_SUBDIR avoids it.
  farfold_need(Eigen3 3.4 https://gitlab.com/libeigen/eigen.git 3.4.0 SOURCE_SUBDIR Eigen)
endif()
if(NOT TARGET Eigen3::Eigen)
  FetchContent_GetProperties(Eigen3)
  add_library(Eigen3::Eigen INTERFACE IMPORTED)
  target_include_directories(Eigen3::Eigen INTERFACE ${eigen3_SOURCE_DIR})
endif()

farfold_need(hwy 1.0.3 https://github.com/google/highway.git 1.0.7)
if(NOT TARGET hwy::hwy)
  add_library(hwy::hwy ALIAS hwy)
endif()

if(FARFOLD_BUILD_BENCH)
  farfold_need(CLI11 2.1 https://github.com/CLIUtils/CLI11.git v2.4.2)
  farfold_need(nlohmann_json 3.11 https://github.com/nlohmann/json.git v3.11.3)

  # libcsv has no CMake files, to find it by or to build it with.
  find_path(CSV_INCLUDE_DIR csv.h)
  find_library(CSV_LIBRARY csv)
  if(NOT CSV_INCLUDE_DIR OR NOT CSV_LIBRARY)
    message(FATAL_ERROR "farfold-bench needs libcsv: install it (libcsv-dev on Debian), name its "
                        "prefix in CMAKE_PREFIX_PATH, or set FARFOLD_BUILD_BENCH=OFF")
  endif()
  add_library(farfold_csv UNKNOWN IMPORTED)
  set_target_properties(farfold_csv PROPERTIES IMPORTED_LOCATION ${CSV_LIBRARY}
                                               INTERFACE_INCLUDE_DIRECTORIES ${CSV_INCLUDE_DIR})
endif()
if(FARFOLD_BUILD_TESTS)
  farfold_need(GTest 1.12 https://github.com/google/googletest.git v1.14.0)
endif()
