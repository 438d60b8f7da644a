// Matrix instructions: some blocks of D = A x B + C, spread over a wave's lanes.
#pragma once

#include "core/gpu/interpreter/wave.h"

namespace hsarr::gpu {

enum class Element : uint8_t { f32, xf32, f64, f16, bf16, i8, fp8, bf8 };

// A is `side` by `depth`, and D is square. The operands' sizes give the rest.
struct Matrix {
  int side;
  int depth;
  Element a;
  Element b = a;
};

void multiply_matrices(Wave& wave, const Step& step, const Matrix& shape);

template <int Side, int Depth, Element A, Element B = A>
void matrices(Wave& wave, const Step& step) {
  multiply_matrices(wave, step, {Side, Depth, A, B});
}

}  // namespace hsarr::gpu
