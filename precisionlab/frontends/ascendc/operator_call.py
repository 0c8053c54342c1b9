"""From arrays and attributes to a launch, by way of the operator's own definition, inference and tiling."""

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from precisionlab.core.errors import LabError, OperandError, Unsupported, unknown
from precisionlab.frontends.ascendc import host
from precisionlab.frontends.ascendc.arguments import Prepared, operator_arguments, tiled
from precisionlab.frontends.ascendc.datatypes import (
    BIT,
    ND,
    SIGNED_TWINS,
    DataType,
    layout_name,
    type_with_code,
)
from precisionlab.frontends.ascendc.definition import Combination, Definition, Parameter
from precisionlab.frontends.ascendc.host import Operand
from precisionlab.frontends.ascendc.kernel_source import Variant
from precisionlab.frontends.ascendc.launch import (
    COMPUTED_SHAPES,
    SHAPE_WORDS,
    Absent,
    Argument,
    Input,
    Output,
    Platform,
    TensorList,
)
from precisionlab.frontends.ascendc.source import Source
from precisionlab.frontends.ascendc.tensor_lists import runs, with_members

_UNKNOWN_TYPE = type_with_code(28)
_TYPE_ATTRIBUTES = ("dst_type", "dst_dtype")
_NO_INFERENCE = (
    "Where the source infers no shapes, an output has the shape of the smallest input that holds what the "
    "kernel wrote; outputs= sets them."
)


class Given(NamedTuple):
    """What one run knows before any source is read."""

    platform: Platform
    cores: int
    inputs: Sequence[Operand | None]
    attributes: Mapping[str, Any]
    values_of: Callable[[int], bytes]


def _as_members(parameters: Sequence[Parameter], operands: Sequence[Operand | None]) -> list[Any]:
    firsts = {places.start for places in runs(parameters)}
    return [
        operand
        and operand._replace(type=parameter.type_for(operand.type), continues_list=place not in firsts)
        for place, (parameter, operand) in enumerate(zip(parameters, operands, strict=True))
    ]


def _declared(
    parameters: Sequence[Parameter], operands: Sequence[Operand | None], first: int
) -> Iterator[int | TensorList]:
    for places in runs(parameters):
        if parameters[places.start].is_list:
            shapes = tuple(operand.shape for place in places if (operand := operands[place]))
            yield TensorList(range(first + places.start, first + places.stop), shapes)
        else:
            yield first + places.start


class OperatorCall:
    def __init__(self, source: Source, definition: Definition, given: Given) -> None:
        self._source, self._definition, self._given = source, definition, given
        attributes = definition.attribute_values(given.attributes)
        self._config = config = with_members(
            definition.config(given.platform), len(given.inputs), attributes, source.given.list_lengths
        )
        self._notes: list[str] = []
        self._check()
        absent = [None] * (len(config.inputs) - len(given.inputs))
        inputs = _as_members(config.inputs, (*given.inputs, *absent))
        self._inputs = dict(zip((item.name for item in config.inputs), inputs, strict=True))
        self._call = host.Call(
            definition,
            given.platform,
            given.cores,
            source.given.deterministic,
            attributes,
            list(self._inputs.values()),
            _as_members(config.outputs, [Operand(_UNKNOWN_TYPE, ())] * len(config.outputs)),
            given.values_of,
            source.given.timeout,
        )

    def _check(self) -> None:
        name, config, given, overrides = self._definition.type, self._config, self._given, self._source.given
        present = {place for place, operand in enumerate(given.inputs) if operand}
        required = {place for place, parameter in enumerate(config.inputs) if not parameter.optional}
        if len(given.inputs) > len(config.inputs) or not required <= present:
            names = ", ".join(f"{item.name}{'=None' if item.optional else ''}" for item in config.inputs)
            raise OperandError(f"{name}({names}) was given {len(present)} input(s)")
        for item in self._definition.attributes:
            if item.default is None and not item.optional and given.attributes.get(item.name) is None:
                raise LabError(f"{name} needs its attribute {item.name}, which has no default")
        outputs = [parameter.name for parameter in config.outputs or config.inputs]
        for output in overrides.outputs.keys() - {*outputs, *range(len(outputs))}:
            raise unknown(f"output of {name}", output, outputs)
        operands = [parameter.declared_name for parameter in (*config.inputs, *config.outputs)]
        for operand in overrides.layouts.keys() - set(operands):
            raise unknown(f"input or output of {name}", operand, operands)

    def prepare(self) -> Prepared:
        combinations = self._combinations()
        types = self._output_types(combinations)
        fitting = [item for item in combinations if self._gives(item, types)] or combinations
        refusals = []
        for layouts in self._layout_choices(fitting):
            try:
                return self._prepare_in(layouts, types, fitting[0])
            except host.Refused as refusal:
                refusals.append(refusal)
        raise refusals[0]

    def _combinations(self) -> list[Combination]:
        given = {name: operand.type for name, operand in self._inputs.items() if operand}
        combinations = self._config.combinations({name: kind.code for name, kind in given.items()})
        if not combinations:
            formats = ", ".join(kind.format for kind in given.values())
            raise Unsupported(
                f"{self._definition.type} does not take ({formats}) on {self._given.platform.name}. "
                f"It takes: {self._config.describe_types()}"
            )
        return combinations

    def _allowed_outputs(self, combination: Combination) -> list[list[int]]:
        return combination.types[len(self._inputs) :]

    def _gives(self, combination: Combination, types: Sequence[DataType | None]) -> bool:
        pairs = zip(types, self._allowed_outputs(combination), strict=True)
        return all(kind is None or not allowed or kind.code in allowed for kind, allowed in pairs)

    def _output_types(self, combinations: Sequence[Combination]) -> list[DataType]:
        """The user's, else the only one allowed, else the inferred one, else an attribute's or an input's."""
        known = []
        for place, parameter in enumerate(self._config.outputs):
            followed = self._inputs.get(parameter.type_of) or self._inputs.get(parameter.name)
            known.append(
                self._source.given.output(parameter.name, place).type or (followed and followed.type)
            )
        combinations = [item for item in combinations if self._gives(item, known)] or combinations
        first = next((operand.type for operand in self._inputs.values() if operand), type_with_code(0))
        asked = [self._call.attributes[name] for name in _TYPE_ATTRIBUTES if name in self._call.attributes]
        inferred: list[int] = []
        types = []
        for place, kind in enumerate(known):
            allowed = [code for item in combinations for code in self._allowed_outputs(item)[place]]
            if kind is None and len(set(allowed)) != 1:
                inferred = inferred or self._infer("types", self._call)
                preferred = [
                    code for code in (inferred[place], *asked, first.code) if code != _UNKNOWN_TYPE.code
                ]
                allowed = [code for code in preferred if code in allowed or not allowed] + allowed
            types.append(kind or type_with_code(allowed[0]))
            chosen = [*types, *known[len(types) :]]
            combinations = [item for item in combinations if self._gives(item, chosen)] or combinations
        return types

    def _infer(self, step: str, call: host.Call) -> Any:
        program = self._source.host.inference(call.platform, self._definition.type)
        try:
            return self._source.host.ask(program, step, call)[step]
        except host.Refused as refusal:
            raise host.Refused(f"{refusal}\nWith shapes and types in outputs=, it is not asked.") from None

    def _layout_choices(self, combinations: Sequence[Combination]) -> list[list[int]]:
        """ND first. An array does not say what its axes mean, so the first that tiling takes is used."""
        names = [parameter.declared_name for parameter in (*self._config.inputs, *self._config.outputs)]
        fixed = self._source.given.layouts
        rank = next((len(operand.shape) for operand in self._inputs.values() if operand), 0)

        def cost(layout: int) -> int:
            return 0 if layout == ND else 1 if len(layout_name(layout) or "") == rank else 100

        def choices() -> Iterator[list[int]]:
            for combination in combinations:
                allowed = [
                    [layout for layout in own if layout == fixed.get(name, layout)]
                    for name, own in zip(names, combination.layouts, strict=True)
                ]
                for wanted in (ND, *allowed[0]) if all(allowed) else ():
                    yield [wanted if wanted in own else min(own, key=cost) for own in allowed]

        ordered = sorted(dict.fromkeys(map(tuple, choices())), key=lambda choice: sum(map(cost, choice)))
        if not ordered:
            raise Unsupported(f"the definition of {self._definition.type} does not list the given layouts")
        plain = [choice for choice in ordered if max(map(cost, choice), default=0) <= 1]
        return list(map(list, plain or ordered[:1]))

    def _prepare_in(self, layouts: list[int], types: list[DataType], combination: Combination) -> Prepared:
        config, self._notes = self._config, self._chip_notes()
        pairs = zip(self._inputs.values(), layouts, strict=False)
        inputs = [operand and operand._replace(layout=layout) for operand, layout in pairs]
        outputs = [
            output._replace(type=kind, layout=layout)
            for output, kind, layout in zip(self._call.outputs, types, layouts[len(inputs) :], strict=True)
        ]
        call = replace(self._call, inputs=inputs, outputs=outputs)
        shapes = self._shapes(call)
        if None in shapes:
            self._notes.append(_NO_INFERENCE)
        roomy = [self._likely_shapes()[-1] if shape is None else shape for shape in shapes]
        outputs = [output._replace(shape=shape) for output, shape in zip(outputs, roomy, strict=True)]
        try:
            tiling = self._tile(replace(call, outputs=outputs))
        except host.Refused as refusal:
            raise self._with_output_shapes(refusal, roomy) from None

        kinds = [
            operand.type if operand else type_with_code(next(iter(allowed), 0))
            for operand, allowed in zip((*inputs, *outputs), combination.types, strict=True)
        ]
        names = [parameter.declared_name for parameter in (*config.inputs, *config.outputs)]
        operands = dict(zip(names, zip(kinds, layouts, strict=True), strict=True))
        if named := [
            f"{name} as {layout_name(code) or code}" for name, (_, code) in operands.items() if code != ND
        ]:
            self._notes.append(f"The layouts are {', '.join(named)}; layouts= sets them.")
        variant = Variant(self._definition.type, tiling["key"], operands, tiling["classes"])
        tensors: list[Argument] = [
            Input(name) if operand else Absent() for name, operand in self._inputs.items()
        ]
        for parameter, output, shape in zip(config.outputs, outputs, shapes, strict=True):
            tensors.append(self._output(parameter, output, shape is not None, combination.number))

        kernel, entry = self._source.kernel(call.platform, variant)
        declared = [*_declared(config.inputs, inputs, 0), *_declared(config.outputs, outputs, len(inputs))]
        count = sum(parameter.shape_is_computed for parameter in config.outputs)
        if count and len(entry.parameters) > len(declared) + 2:
            declared.append(len(tensors))
            tensors.append(Output(COMPUTED_SHAPES, (count, SHAPE_WORDS), "int64"))
        arguments, expressions = operator_arguments(
            entry, [*tensors, *self._changed_inputs()], declared, tiling
        )
        launch = replace(
            kernel.launch(variant, entry, expressions), arguments=arguments, blocks=tiling["blocks"]
        )
        return Prepared(launch, list(self._inputs), tiling["key"], (*self._notes, *tiling["notes"]), kernel)

    def _with_output_shapes(self, refusal: host.Refused, shapes: Sequence[tuple[int, ...]]) -> host.Refused:
        """An operator's inference may disagree with its tiling, since the library's calls go without it."""
        found = [
            f"{parameter.name} as {shape}"
            for place, (parameter, shape) in enumerate(zip(self._config.outputs, shapes, strict=True))
            if self._source.given.output(parameter.name, place).shape is None
        ]
        hint = f"\nTiling was given the output {', '.join(found)}; outputs= sets another shape."
        return host.Refused(f"{refusal}{hint}") if found else refusal

    def _changed_inputs(self) -> list[Output]:
        """With no output it works in place: on its first input, and those that `outputs` names or counts."""
        config, named = self._config, self._source.given.outputs
        if config.outputs or not config.inputs:
            return []
        first = runs(config.inputs)[0]
        return [
            Output(name, operand.shape, operand.type.format, name)
            for place, (name, operand) in enumerate(zip(self._inputs, self._given.inputs, strict=False))
            if operand and (place in first or place in named or name in named)
        ]

    def _chip_notes(self) -> list[str]:
        definition, platform = self._definition, self._given.platform
        if definition.chips and not definition.listed_as(platform):
            return [
                f"The definition of {definition.type} does not list {platform.name}; its 910B source was run."
            ]
        return []

    def _output(self, parameter: Parameter, operand: Operand, is_known: bool, combination: int) -> Output:
        shares = parameter.name if self._inputs.get(parameter.name) else None
        initial = parameter.initial[combination : combination + 1] or parameter.initial[-1:]
        smaller = () if is_known else tuple(self._likely_shapes()[:-1])
        kind = operand.type.format
        if operand.type == BIT:
            self._notes.append(f"{parameter.name} is uint1, and comes as bytes with the lowest bit first.")
            kind, smaller = "uint8", ()
            operand = operand._replace(shape=((math.prod(operand.shape) + 7) // 8,))
        if kind in SIGNED_TWINS:
            self._notes.append(
                f"{parameter.name} is {kind}, and comes as {SIGNED_TWINS[kind]} with the same bits."
            )
        return Output(
            parameter.name,
            operand.shape,
            SIGNED_TWINS.get(kind, kind),
            shares,
            next(iter(initial), None),
            smaller,
            shape_is_guessed=not is_known,
            shape_is_computed=parameter.shape_is_computed,
        )

    def _shapes(self, call: host.Call) -> list[tuple[int, ...] | None]:
        """The user's, else that of the input which an output follows or replaces, else the inferred one."""
        shapes = []
        for place, parameter in enumerate(self._config.outputs):
            shape = self._source.given.output(parameter.name, place).shape
            followed = self._inputs.get(parameter.shape_of) or self._inputs.get(parameter.name)
            shapes.append(followed.shape if shape is None and followed else shape)
        computed = any(parameter.shape_is_computed for parameter in self._config.outputs)
        for step in ("bounds", "shapes") if computed else ("shapes",):
            if None in shapes and (inferred := self._infer(step, call)):
                pairs = zip(shapes, inferred, strict=True)
                shapes = [tuple(new) if old is None and new is not None else old for old, new in pairs]
        for parameter, shape in zip(self._config.outputs, shapes, strict=True):
            if (shape is None and not any(self._inputs.values())) or min(shape or (0,)) < 0:
                raise LabError(
                    f"the source of {self._definition.type} does not give the shape of {parameter.name}; "
                    f'give it as outputs={{"{parameter.name}": SHAPE}}'
                )
        return shapes

    def _likely_shapes(self) -> list[tuple[int, ...]]:
        """For an output whose shape the source does not infer: those of the inputs, the smallest first."""
        shapes = [operand.shape for operand in self._inputs.values() if operand]
        with contextlib.suppress(ValueError):
            shapes.append(np.broadcast_shapes(*shapes))
        by_size = {math.prod(shape): shape for shape in reversed(shapes)}
        return [by_size[size] for size in sorted(by_size)]

    def _tile(self, call: host.Call) -> dict[str, Any]:
        given, name = self._source.given, self._definition.type
        is_complete = "blocks" in given.launch and (given.data is not None or bool(given.fields))
        try:
            answer = self._source.host.ask(self._source.host.tiling(call.platform, name), "tiling", call)
        except LabError:
            if not is_complete:
                raise
            answer = {}
        if "blocks" not in answer and "blocks" not in given.launch:
            raise LabError(
                f"the source of {name} registers no tiling function for {call.platform.name}. Name the file "
                'that does in libraries=, or give tiling={"blocks": ..., "key": ..., FIELD: ...}'
            )
        return tiled(answer, given)
