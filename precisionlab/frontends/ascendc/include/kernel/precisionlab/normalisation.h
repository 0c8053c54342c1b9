// LayerNorm, Normalize and Welford's two steps, as the 950's library computes them.
#pragma once

#include "../../glue/lab_library_structs.h"
#include "precisionlab/rows.h"

namespace AscendC {

struct LayerNormPara {
    uint32_t aLength, rLength, rLengthWithPadding;
};

struct NormalizePara {
    uint32_t aLength, rLength, rLengthWithPadding;
};

struct LayerNormConfig {
    bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false, isOutputRstd = true;
};

enum class ReducePattern : uint32_t { AR, RA };

struct NormalizeConfig {
    ReducePattern reducePattern = ReducePattern::AR;
    int32_t aLength = -1;
    bool isNoBeta = false, isNoGamma = false, isOnlyOutput = false;
};

struct WelfordUpdateParam {
    uint32_t rnLength, abLength, abComputeLength;
    float nRec;
};

struct WelfordUpdateConfig {
    bool isInplace = false;
};

struct WelfordFinalizePara {
    uint32_t rnLength, abLength, headCount, headCountLength, tailCount, tailCountLength;
    float abRec, rRec, rRecWithCorrection;
};

struct WelfordFinalizeConfig {
    bool isCorrection = false;
};

}  // namespace AscendC

namespace precisionlab::rows {

inline void require_950() {
    if (!kIs950) {
        refuse("the 910B's formula for this library function");
    }
}

// The sum of `terms(piece)` over a row, each times `scale`, a power of two that keeps the sum finite.
// The row is folded onto a power of two. Then `together` registers at a time are added, and their lanes.
template <typename Terms>
Floats scaled_sum(uint32_t length, float scale, uint32_t together, Terms terms) {
    using enum AscendC::ReduceType;
    const Piece all(0, kLanes);
    const uint32_t head = length <= together * kLanes ? kLanes : power_up_to(length);
    const uint32_t step = head == kLanes ? kLanes : together * kLanes, count = head / step;
    const auto folded = [&](uint32_t first) {
        const Floats near = terms(Piece(first, length));
        if (head + first >= length) {
            return apply("mul", all, near, scale);
        }
        const Floats far = apply("mul", all, terms(Piece(head + first, length)), scale);
        return step > kLanes ? apply("axpy", all, near, scale, far)
                             : apply("add", all, apply("mul", all, near, scale), far);
    };
    Floats* sums = new Floats[(count + kLanes - 1) / kLanes];
    for (uint32_t index = 0; index < count; ++index) {
        Floats part = folded(index * step);
        part =
            across_lanes(SUM, step > kLanes ? apply("add", all, part, folded(index * step + kLanes)) : part);
        for (uint32_t byte = 0; byte < sizeof(float); ++byte) {
            sums[index / kLanes].lanes.cells[index % kLanes * sizeof(float) + byte] = part.lanes.cells[byte];
        }
    }
    for (uint32_t half = count / kLanes / 2; half; half /= 2) {
        for (uint32_t index = 0; index < half; ++index) {
            sums[index] = apply("add", all, sums[index], sums[index + half]);
        }
    }
    const Floats total = count > 1 ? across_lanes(SUM, sums[0], Piece(0, count)) : spread(sums[0]);
    delete[] sums;
    return total;
}

inline Floats squared_distance(const Floats& values, const Floats& centre, const Piece& piece) {
    const Floats distance = apply("sub", piece, values, centre);
    return apply("mul", piece, distance, distance);
}

template <typename T, typename U>
void normalise(const AscendC::LocalTensor<T>& y, const AscendC::LocalTensor<T>& x, uint32_t length,
               const Floats& mean, const Floats& rstd, const AscendC::LocalTensor<U>* gamma,
               const AscendC::LocalTensor<U>* beta) {
    for_each_piece(length, [&](const Piece& piece) {
        Floats result = apply("mul", piece, apply("sub", piece, read(x, piece), mean), rstd);
        if (gamma && beta) {
            result = apply("mul_add", piece, result, read(*gamma, piece), read(*beta, piece));
        } else if (gamma || beta) {
            result = apply(gamma ? "mul" : "add", piece, result, read(gamma ? *gamma : *beta, piece));
        }
        write(y, piece, result);
    });
}

inline Floats reciprocal_root(const Floats& variance, float epsilon) {
    const Piece one(0, 1);
    return spread(apply("refined_rsqrt", one, apply("add", one, variance, epsilon)));
}

// `weighted(values, piece)` multiplies each lane by the number of elements that it stands for.
template <typename MeanTerms, typename Weighted>
void finish_welford(const AscendC::LocalTensor<float>& mean, const AscendC::LocalTensor<float>& variance,
                    const AscendC::LocalTensor<float>& means, const AscendC::LocalTensor<float>& squares,
                    uint32_t length, float mean_factor, float variance_factor, MeanTerms mean_terms,
                    Weighted weighted) {
    require_950();
    const Piece one(0, 1);
    const float scale = power_from(length);
    const Floats centre =
        spread(apply("mul", one, scaled_sum(length, 1 / scale, 1, mean_terms), mean_factor * scale));
    const Floats total = scaled_sum(length, 1 / scale, 1, [&](const Piece& piece) {
        const Floats between = weighted(squared_distance(read(means, piece), centre, piece), piece);
        return apply("add", piece, read(squares, piece), between);
    });
    write(mean, one, centre);
    write(variance, one, apply("mul", one, total, variance_factor * scale));
}

}  // namespace precisionlab::rows

namespace AscendC {

#define PL_FLOATS const LocalTensor<float>&
#define PL_SCRATCH const LocalTensor<uint8_t>&

template <typename U, typename T, bool isReuseSource = false, NormalizeConfig config = NormalizeConfig{}>
void Normalize(const LocalTensor<T>& y, PL_FLOATS rstd, PL_FLOATS mean, PL_FLOATS variance,
               const LocalTensor<T>& x, const LocalTensor<U>& gamma, const LocalTensor<U>& beta,
               const float epsilon, const NormalizePara& para) {
    using namespace precisionlab::rows;
    require_950();
    const Piece one(0, 1);
    for (uint32_t row = 0; row < para.aLength; ++row) {
        const Floats root = reciprocal_root(read(variance[row], one), epsilon);
        write(rstd[row], one, root);
        normalise(y[row * para.rLengthWithPadding], x[row * para.rLengthWithPadding], para.rLength,
                  spread(read(mean[row], one)), root, config.isNoGamma ? nullptr : &gamma,
                  config.isNoBeta ? nullptr : &beta);
    }
}

template <typename U, typename T, bool isReuseSource = false, NormalizeConfig config = NormalizeConfig{}>
void Normalize(const LocalTensor<T>& y, PL_FLOATS rstd, PL_FLOATS mean, PL_FLOATS variance,
               const LocalTensor<T>& x, const LocalTensor<U>& gamma, const LocalTensor<U>& beta, PL_SCRATCH,
               const float epsilon, const NormalizePara& para) {
    Normalize<U, T, isReuseSource, config>(y, rstd, mean, variance, x, gamma, beta, epsilon, para);
}

// `third` gets the reciprocal root, or the variance.
template <typename U, typename T, bool isReuseSource = false, LayerNormConfig config = LayerNormConfig{}>
void LayerNorm(const LocalTensor<T>& y, PL_FLOATS mean, PL_FLOATS third, const LocalTensor<T>& x,
               const LocalTensor<U>& gamma, const LocalTensor<U>& beta, const float epsilon,
               const LayerNormPara& para, const tiling::LayerNormSeparateTiling& tiling) {
    using namespace precisionlab::rows;
    require_950();
    const Piece one(0, 1);
    const auto average = [&](auto terms) {
        return spread(apply("mul", one, scaled_sum(tiling.rLength, tiling.k2Rec, 2, terms), tiling.k2RRec));
    };
    for (uint32_t row = 0; row < para.aLength; ++row) {
        const LocalTensor<T> values = x[row * para.rLengthWithPadding];
        const Floats centre = average([&](const Piece& piece) { return read(values, piece); });
        const Floats variance =
            average([&](const Piece& piece) { return squared_distance(read(values, piece), centre, piece); });
        const Floats root = reciprocal_root(variance, epsilon);
        write(mean[row], one, centre);
        write(third[row], one, config.isOutputRstd ? root : variance);
        normalise(y[row * para.rLengthWithPadding], values, tiling.rLength, centre, root,
                  config.isNoGamma ? nullptr : &gamma, config.isNoBeta ? nullptr : &beta);
    }
}

template <typename U, typename T, bool isReuseSource = false, LayerNormConfig config = LayerNormConfig{}>
void LayerNorm(const LocalTensor<T>& y, PL_FLOATS mean, PL_FLOATS third, const LocalTensor<T>& x,
               const LocalTensor<U>& gamma, const LocalTensor<U>& beta, const float epsilon, PL_SCRATCH,
               const LayerNormPara& para, const tiling::LayerNormSeparateTiling& tiling) {
    LayerNorm<U, T, isReuseSource, config>(y, mean, third, x, gamma, beta, epsilon, para, tiling);
}

template <typename T, typename U = float, bool isReuseSource = false,
          WelfordUpdateConfig config = WelfordUpdateConfig{}>
void WelfordUpdate(const LocalTensor<U>& newMeans, const LocalTensor<U>& newSquares,
                   const LocalTensor<U>& means, const LocalTensor<U>& squares, const LocalTensor<T>& x,
                   const WelfordUpdateParam& para) {
    using namespace precisionlab::rows;
    require_950();
    for_each_piece(config.isInplace ? para.abLength : 0, [&](const Piece& piece) {
        write(newMeans, piece, read(means, piece));
        write(newSquares, piece, read(squares, piece));
    });
    for_each_piece(para.abComputeLength, [&](const Piece& piece) {
        const Floats values = read(x, piece), old = read(means, piece);
        const Floats step = apply("sub", piece, values, old);
        const Floats mean = apply("add", piece, apply("mul", piece, step, para.nRec), old);
        const Floats growth = apply("mul", piece, step, apply("sub", piece, values, mean));
        write(newSquares, piece, apply("add", piece, growth, read(squares, piece)));
        write(newMeans, piece, mean);
    });
}

template <typename T, typename U = float, bool isReuseSource = false,
          WelfordUpdateConfig config = WelfordUpdateConfig{}>
void WelfordUpdate(const LocalTensor<U>& newMeans, const LocalTensor<U>& newSquares,
                   const LocalTensor<U>& means, const LocalTensor<U>& squares, const LocalTensor<T>& x,
                   PL_SCRATCH, const WelfordUpdateParam& para) {
    WelfordUpdate<T, U, isReuseSource, config>(newMeans, newSquares, means, squares, x, para);
}

#define PL_FINALIZE(...)                                                                          \
    template <bool isReuseSource = false, WelfordFinalizeConfig config = WelfordFinalizeConfig{}> \
    void WelfordFinalize(PL_FLOATS mean, PL_FLOATS variance, PL_FLOATS means, PL_FLOATS squares,  \
                         __VA_ARGS__)

// The first lanes stand for `headCount` elements each, and the others for `tailCount`.
PL_FINALIZE(const WelfordFinalizePara& para) {
    using namespace precisionlab::rows;
    const bool is_even = !para.tailCount || !para.tailCountLength;
    const auto weighted = [&](const Floats& values, const Piece& piece) {
        Floats result = apply("mul", piece, values, is_even ? para.rnLength : para.tailCount);
        if (!is_even) {
            Piece head(piece.first, para.headCountLength);
            Floats heavier = apply("mul", head, result, float(para.headCount) / float(para.tailCount));
            Reg::Move(result, heavier, head.mask);
        }
        return result;
    };
    const auto mean_terms = [&](const Piece& piece) {
        return is_even ? read(means, piece) : weighted(read(means, piece), piece);
    };
    finish_welford(mean, variance, means, squares, is_even ? para.headCountLength : para.abLength,
                   is_even ? para.abRec : para.rRec,
                   config.isCorrection ? para.rRecWithCorrection : para.rRec, mean_terms, weighted);
}

PL_FINALIZE(const LocalTensor<int32_t>& counts, const WelfordFinalizePara& para) {
    using namespace precisionlab::rows;
    const auto weighted = [&](const Floats& values, const Piece& piece) {
        return apply("mul", piece, values, read(counts, piece));
    };
    const auto mean_terms = [&](const Piece& piece) { return weighted(read(means, piece), piece); };
    finish_welford(mean, variance, means, squares, para.headCountLength + para.tailCountLength, para.rRec,
                   config.isCorrection ? para.rRecWithCorrection : para.rRec, mean_terms, weighted);
}

PL_FINALIZE(PL_SCRATCH, const WelfordFinalizePara& para) {
    WelfordFinalize<isReuseSource, config>(mean, variance, means, squares, para);
}

PL_FINALIZE(const LocalTensor<int32_t>& counts, PL_SCRATCH, const WelfordFinalizePara& para) {
    WelfordFinalize<isReuseSource, config>(mean, variance, means, squares, counts, para);
}

#undef PL_FINALIZE
#undef PL_FLOATS
#undef PL_SCRATCH

}  // namespace AscendC

using AscendC::tiling::LayerNormSeparateTiling;
