// A packed, register-blocked float32 matrix product, on one thread.
#pragma once

#include <algorithm>
#include <memory>

#include "activations.h"
#include "simd.h"

namespace ALLWHEEL_HIDDEN allwheel {
namespace simd {
inline namespace ALLWHEEL_SIMD_ABI {

enum class Activation { identity, relu, sigmoid, softmax };

// What gemm does to the product: activation(alpha * product + beta * c).
struct Epilogue {
  float alpha = 1, beta = 1;
  const float* c = nullptr;       // not read if it is null or beta is 0
  std::int64_t c_row_stride = 0;  // in floats; 0 adds the same row to every row
  Activation activation = Activation::identity;
};

namespace gemm_detail {

using Index = std::int64_t;

// A tile of sums, one row of B's panel and one value of A must fit the registers: 32 of them, or 16.
#if defined(ALLWHEEL_SIMD_AVX512) || defined(ALLWHEEL_SIMD_NEON)
constexpr int tile_rows = 6, tile_vectors = 4;
#else
constexpr int tile_rows = 6, tile_vectors = 2;
#endif
constexpr int tile_columns = tile_vectors * width;

// A tile's rows of A stay in the first-level cache while it meets a packed block of B from the second.
constexpr Index block_depth = 512, block_columns = width == 16 ? 256 : 128;

// A few rows do not repay packing. If B is then too large for the cache, shallow, wide blocks read it in order.
constexpr Index most_rows_unpacked = 16, stream_depth = 16, stream_columns = 4096;

// Packing rides on the first tile's own reads of B, so that it costs no pass of its own.
enum class Source { original, original_and_pack, packed };

// Some rows of A, times a block of B.
struct Strip {
  const float *a, *b;
  float *packed, *out;
  Index k, n, depth, columns;
  bool resume;  // `out` holds the sums of the blocks before this one
};

// Every sum runs in the order of k, so a result does not depend on the tile, the batch or the vector's width.
// A tile of one vector may be `count` lanes wide.
template <int rows, int vectors, Source source>
void multiply_tile(const Strip& strip, Index column, int count) {
  const auto read = [count](const float* from) { return vectors == 1 ? load(from, count) : load(from); };
  const Index k = strip.k, n = strip.n, depth = strip.depth;
  const float *a = strip.a, *b = strip.b + column;
  float* packed = source == Source::original ? nullptr : strip.packed + column * depth;
  float* out = strip.out + column;

  Floats sums[rows][vectors];
  ALLWHEEL_UNROLL
  for (int row = 0; row < rows; ++row)
    ALLWHEEL_UNROLL
    for (int v = 0; v < vectors; ++v) sums[row][v] = strip.resume ? read(out + row * n + v * width) : Floats{};

  for (Index step = 0; step < depth; ++step) {
    Floats panel[vectors];
    ALLWHEEL_UNROLL
    for (int v = 0; v < vectors; ++v) {
      const Index place = (step * vectors + v) * width;
      panel[v] = source == Source::packed ? load(packed + place) : read(b + step * n + v * width);
      if constexpr (source == Source::original_and_pack) store(packed + place, panel[v]);
    }
    ALLWHEEL_UNROLL
    for (int row = 0; row < rows; ++row) {
      const Floats factor = broadcast(a[row * k + step]);
      ALLWHEEL_UNROLL
      for (int v = 0; v < vectors; ++v) sums[row][v] = multiply_add(factor, panel[v], sums[row][v]);
    }
  }

  ALLWHEEL_UNROLL
  for (int row = 0; row < rows; ++row)
    ALLWHEEL_UNROLL
    for (int v = 0; v < vectors; ++v) {
      if constexpr (vectors == 1)
        store(out + row * n, sums[row][v], count);
      else
        store(out + row * n + v * width, sums[row][v]);
    }
}

template <Source source, int rows = tile_rows>
void multiply_strip(const Strip& strip, Index actual_rows) {
  if constexpr (rows > 1 && source != Source::original_and_pack)
    if (actual_rows < rows) return multiply_strip<source, rows - 1>(strip, actual_rows);
  Index column = 0;
  // A thin tile has too few sums to hide the latency of an add, so it is made wider. Packed panels have one width.
  constexpr int wide = rows == 1 ? 8 : rows == 2 ? 4 : rows <= 4 ? 3 : 2;
  if constexpr (source == Source::original && wide > tile_vectors)
    for (; column + wide * width <= strip.columns; column += wide * width)
      multiply_tile<rows, wide, source>(strip, column, width);
  for (; column + tile_columns <= strip.columns; column += tile_columns)
    multiply_tile<rows, tile_vectors, source>(strip, column, width);
  for (; column < strip.columns; column += width)
    multiply_tile<rows, 1, source>(strip, column, static_cast<int>(std::min<Index>(width, strip.columns - column)));
}

// Softmax needs whole rows, and comes later.
inline void finish(const Epilogue& epilogue, Index row, Index column, float* out, Index count) {
  const float alpha = epilogue.alpha, beta = epilogue.beta;
  if (epilogue.c && beta != 0) {
    const float* c = epilogue.c + row * epilogue.c_row_stride + column;
    transform([=](Floats sum, Floats addend) { return alpha * sum + beta * addend; }, count, out, out, c);
  } else if (alpha != 1) {
    transform([=](Floats sum) { return alpha * sum; }, count, out, out);
  }
  if (epilogue.activation == Activation::relu) relu(out, out, count);
  if (epilogue.activation == Activation::sigmoid) sigmoid(out, out, count);
}

struct alignas(64) PackingSpace {
  float values[block_depth * block_columns];
};

#ifdef __MINGW32__
// MinGW frees a thread's variables before it runs their destructors, so there each product has a space of its own.
inline std::unique_ptr<PackingSpace> packing_space() { return std::unique_ptr<PackingSpace>(new PackingSpace); }
#else
inline PackingSpace* packing_space() {
  thread_local const std::unique_ptr<PackingSpace> space(new PackingSpace);
  return space.get();
}
#endif

}  // namespace gemm_detail

// out (m by n) = activation(alpha * a (m by k) * b (k by n) + beta * c). All are row-major; `out` overlaps none.
inline void gemm(std::int64_t m, std::int64_t n, std::int64_t k, const float* a, const float* b, float* out,
                 const Epilogue& epilogue = {}) {
  using namespace gemm_detail;
  if (m == 0 || n == 0) return;
  if (k == 0) {
    std::fill_n(out, m * n, 0.0f);
    for (Index row = 0; row < m; ++row) finish(epilogue, row, 0, out + row * n, n);
  }
  const auto space = m > most_rows_unpacked ? packing_space() : nullptr;
  float* packed = space ? space->values : nullptr;
  const bool streams = !packed && k * n > block_depth * block_columns;
  const Index most_depth = streams ? stream_depth : block_depth;
  const Index most_columns = streams ? stream_columns : block_columns;
  for (Index column = 0; column < n; column += most_columns) {
    const Index columns = std::min(most_columns, n - column);
    for (Index start = 0; start < k; start += most_depth) {
      const Index depth = std::min(most_depth, k - start);
      for (Index row = 0, rows; row < m; row += rows) {
        // Two middling strips are faster than a full one and a thin one.
        rows = m - row <= tile_rows ? m - row : std::min<Index>(tile_rows, (m - row + 1) / 2);
        const Strip strip{a + row * k + start,
                          b + start * n + column,
                          packed,
                          out + row * n + column,
                          k,
                          n,
                          depth,
                          columns,
                          start > 0};
        if (!packed)
          multiply_strip<Source::original>(strip, rows);
        else if (row == 0)
          multiply_strip<Source::original_and_pack>(strip, tile_rows);
        else
          multiply_strip<Source::packed>(strip, rows);
        // While these rows are still in the cache.
        if (start + depth == k)
          for (Index each = row; each < row + rows; ++each)
            finish(epilogue, each, column, out + each * n + column, columns);
      }
    }
  }
  if (epilogue.activation == Activation::softmax)
    for (Index row = 0; row < m; ++row) softmax(out + row * n, out + row * n, n);
}

}  // namespace ALLWHEEL_SIMD_ABI
}  // namespace simd
}  // namespace allwheel
