// What the library's functions on rows share. They work in fp32 registers, 64 elements at a time.
#pragma once

#include "precisionlab/register_arithmetic.h"
#include "precisionlab/register_arrange.h"
#include "precisionlab/register_copy.h"

namespace precisionlab::rows {

namespace Reg = AscendC::Reg;
using Floats = Reg::RegTensor<float>;
using Reg::MaskReg;

constexpr uint32_t kLanes = kRegisterBytes / sizeof(float);

constexpr uint32_t power_up_to(uint32_t number) { return number ? 1u << (31 - __builtin_clz(number)) : 1; }
constexpr uint32_t power_from(uint32_t number) { return number > 1 ? 2 * power_up_to(number - 1) : 1; }

// One register's share of a row.
struct Piece {
    Piece(uint32_t start, uint32_t length) : first(start) {
        make_mask(mask.lanes, sizeof(float), length > start ? length - start : 0);
    }
    uint32_t first;
    MaskReg mask;
};

// An instruction on the lanes of a piece. The other lanes become +0.
template <typename... Operands>
Floats apply(const char* name, const Piece& piece, const Operands&... operands) {
    const auto operand = [](const auto& given) {
        if constexpr (Vector<std::remove_cvref_t<decltype(given)>>) {
            return in(given);
        } else {
            return scalar_for<Floats>(given);
        }
    };
    Floats result;
    compute({name}, in(result), {operand(operands)...}, &piece.mask.lanes, false);
    return result;
}

template <typename T>
Floats read(const AscendC::LocalTensor<T>& row, const Piece& piece) {
    Floats wide;
    load(wide.lanes, &row(piece.first), {sizeof(T), sizeof(float), sizeof(T)});
    compute({std::is_same_v<T, float> ? "copy" : "cast"}, in(wide), {{type_of<T>(), &wide.lanes}},
            &piece.mask.lanes, false);
    return wide;
}

template <typename T>
void write(const AscendC::LocalTensor<T>& row, const Piece& piece, Floats values) {
    if (!std::is_same_v<T, float>) {
        compute({"cast", "rint", Saturation::Off}, {type_of<T>(), &values.lanes}, {in(values)},
                &piece.mask.lanes, false);
    }
    store(&row(piece.first), values.lanes, {sizeof(T), sizeof(float), sizeof(T)}, kLanes, &piece.mask.lanes);
}

// The first lane in every lane.
inline Floats spread(Floats values) {
    rearrange(values.lanes, &values.lanes, nullptr, 0, {sizeof(float), sizeof(float), 0});
    return values;
}

// The result is in every lane.
inline Floats across_lanes(AscendC::ReduceType type, const Floats& values, const Piece& piece = {0, kLanes}) {
    Floats result;
    reduce({name_of(type)}, in(result), in(values), piece.mask.lanes, kLanes, Results::Value);
    return spread(result);
}

template <typename Visit>
void for_each_piece(uint32_t length, Visit visit) {
    for (uint32_t first = 0; first < length; first += kLanes) {
        visit(Piece(first, length));
    }
}

}  // namespace precisionlab::rows
