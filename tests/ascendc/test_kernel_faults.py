"""Each fault and each refusal names its line, and none harms Python."""

import ml_dtypes
import numpy as np
import pytest
from device_cases import assert_same_bits, case, line_of, uniform

import precisionlab as pl
from precisionlab.core.errors import KernelFault
from precisionlab.frontends.ascendc import child

CHIP = pl.Chip()
A = uniform(0, 8)


def failure(name, **launch):
    with pytest.raises(pl.LabError) as caught:
        case("faults.cpp", name, 8, **launch)(CHIP, A)
    return caught.value


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("write_past_output", "in DataCopy: out of bounds: bytes 0 to 63 of the output y are written"),
        ("scalar_write_past_output", "bytes 32 to 35 of the output y"),
        ("absent_input", "not in global memory"),
        ("off_a_block", "in Abs: byte 4 of the unified buffer is not aligned"),
        ("register_off_a_block", "not aligned to 32 bytes"),
        ("outside_the_buffer", "of the unified buffer are written"),
        ("never_allocated", "not in the unified buffer"),
        ("buffer_full", "the unified buffer is full"),
        ("queue_empty", "the queue is empty"),
        ("queue_exhausted", "the queue is exhausted"),
        ("division_by_zero", "division by zero"),
        ("unwritten_branch", "never written"),
        ("unwritten_address", "never written"),
        ("lonely_sync", "core 1 has ended"),
        ("trap", "Trap"),
        ("assertion", "GetBlockIdx() == 0 failed"),
        ("wild_pointer", "bad pointer"),
        ("recursion", "calls nest without end"),
        ("hang", "still running after 0.3 seconds"),
    ],
)
def test_a_fault(name, words):
    error = failure(name, blocks=2, timeout=0.3 if name == "hang" else 60)
    assert isinstance(error, KernelFault)
    assert f"{line_of('faults.cpp', name)}: " in str(error)
    assert words in str(error)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("matrix_unit", "the matrix unit"),
        ("simt", "SIMT"),
        ("flags", "CrossCoreSetFlag"),
        ("sorting", "sorting"),
        ("register_pair", "RegTraitNumTwo"),
        ("complex", "complex numbers"),
        ("missing_function", "Digamma"),
        ("cast_without_mode", "CAST_NONE"),
        ("control_bit", "control register"),
        ("missing_instruction", "bf16"),
    ],
)
def test_a_refusal(name, words):
    error = failure(name)
    assert isinstance(error, pl.Unsupported)
    assert f"{line_of('faults.cpp', name)}: " in str(error)
    assert words in str(error)


def test_what_is_not_the_kernels_fault_gives_no_verdict(monkeypatch):
    monkeypatch.setattr(child, "MOST_LANES", 1000)
    long, ended = failure("endless_tape"), failure("quit")
    assert (type(long), type(ended)) == (pl.Unsupported, pl.LabError)
    assert f"{line_of('faults.cpp', 'endless_tape')}: the kernel needs over 1,000 elements" in str(long)
    assert "without a result" in str(ended)


def test_an_unwritten_scalar_that_changes_nothing_is_only_noted():
    kernel = case("faults.cpp", "harmless_read", 8)
    assert_same_bits(kernel(CHIP, A), A)
    assert "never written" in " ".join(kernel.trace(CHIP, (A,)).program.notes)


def test_a_write_within_the_last_block_is_only_noted():
    kernel = case("faults.cpp", "write_past_output", 9)
    assert_same_bits(kernel(CHIP, A), np.ones(9, np.float32))
    assert line_of("faults.cpp", "write_past_output") in " ".join(kernel.trace(CHIP, (A,)).program.notes)


def test_memcpy_moves_the_real_values():
    assert_same_bits(case("faults.cpp", "library_copy", 8)(CHIP, A), A + 1)


def test_a_bf16_scalar_is_seen_on_its_way_into_and_out_of_a_call():
    x = uniform(1, 32, ml_dtypes.bfloat16)
    got = case("faults.cpp", "bf16_argument", 32, x.dtype)(CHIP, x)
    assert_same_bits(got, np.concatenate([x[:1] + x[:1], x[1:]]))


def test_structs_in_calls_and_updates_in_place_reach_the_real_values():
    want = np.float32([A[0], A[2] + A[3], A[4], A[5]]) + A[7]
    assert_same_bits(case("faults.cpp", "struct_argument", 4)(CHIP, A), want * want)


def test_the_c_library_cannot_read_a_tensor_unseen():
    assert "the C library" in str(failure("c_library"))


@pytest.mark.parametrize(
    ("name", "size", "changed"), [("tail_over_neighbour", 12, 4), ("missing_sync", 8, 8)]
)
def test_a_race_between_cores_is_noted_with_its_effect(name, size, changed):
    (note,) = case("faults.cpp", name, size, blocks=2).trace(CHIP, (A,)).program.notes
    assert line_of("faults.cpp", name) in note
    assert f"in reverse, {changed} output(s)" in note


def test_a_core_that_polls_a_flag_lets_the_others_run():
    assert_same_bits(case("faults.cpp", "polling", 8, blocks=2)(CHIP, A), np.full(8, 7, np.float32))


def test_each_core_has_its_own_block_local_variables():
    assert_same_bits(case("faults.cpp", "block_local", 8, blocks=2)(CHIP, A), np.float32([0, 4]).repeat(4))


def test_parameters_out_of_range_are_noted():
    notes = " ".join(case("faults.cpp", "out_of_range", 8).trace(CHIP, (A,)).program.notes)
    assert all(
        line_of("faults.cpp", mark) in notes
        for mark in ("wide mask", "many repeats", "negative count", "long padding")
    )


def test_only_outputs_that_depend_on_unwritten_bytes_are_undefined():
    kernel = case("faults.cpp", "partly_undefined", 16)
    assert_same_bits(kernel(CHIP, A, fill=5.0), np.concatenate([A * 0, np.full(8, 5, np.float32)]))
    assert pl.sweep(kernel, inputs=(A,), chip=CHIP).classes["undefined"] == 8
