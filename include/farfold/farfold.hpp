#pragma once

#include "farfold/array_view.hpp"
#include "farfold/cell.hpp"
#include "farfold/device.hpp"
#include "farfold/error.hpp"
#include "farfold/interactions.hpp"
#include "farfold/kernel.hpp"
#include "farfold/m2l.hpp"
#include "farfold/octree.hpp"
#include "farfold/operators.hpp"
