"""Every name, argument, flag and route of the release, also those too slow to use in a test.

A surface maps each thing to its parameters, and each parameter to what a program may rely on.
"""

import dataclasses
import inspect
import json
from enum import EnumType
from typing import Literal, get_args, get_origin, get_type_hints

import pytest
import typer
from compatibility.shapes import RELEASED
from support import CALLS

import whoagain


def python_surface(store):
    found = whoagain.identify(CALLS / "mon-0912.wav", store=store)
    public = {name: getattr(whoagain, name) for name in whoagain.__all__}
    # These two have no public name, but every `Identification` hands them out.
    public |= {"Candidate": type(found.candidates[0]), "StoredCall": type(found.history[0])}
    surface = {}
    for name, value in public.items():
        surface[name] = parameters_of(value)
        if dataclasses.is_dataclass(value):
            assert value.__dataclass_params__.frozen
            for member, each in inspect.getmembers(value):
                if not member.startswith("_") and inspect.isfunction(each):
                    surface[f"{name}.{member}()"] = parameters_of(each)
                elif not member.startswith("_") and isinstance(each, property):
                    surface[f"{name}.{member}"] = {}
    return surface


def parameters_of(function):
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # an exception that takes what `Exception` does
        return {}
    return {
        each.name: ({} if each.kind == each.KEYWORD_ONLY else {"position": position})
        | ({"required": True} if each.default is each.empty else {"default": repr(each.default)})
        | {"by_name": each.kind != each.POSITIONAL_ONLY}
        for position, each in enumerate(parameters)
        if not each.name.startswith("_")
    }


def command_surface(command, name="whoagain"):
    surface, position = {name: {}}, 0
    for each in command.params:
        facts = {"required": True} if each.required else {"default": each.default}
        limits = getattr(each, "type", each)  # older releases of Typer keep them on a type
        facts |= {limit: getattr(limits, limit, None) for limit in ("min", "max")}
        facts["choices"] = choices_of(get_type_hints(command.callback).get(each.name)) or None
        facts = {key: value for key, value in facts.items() if value is not None}
        if each.multiple or each.nargs == -1:
            facts["repeats"] = True
        if each.param_type_name == "argument":
            position += 1
            surface[name][f"argument {position}"] = facts
        else:
            for flag in (*each.opts, *each.secondary_opts):
                surface[name][flag] = facts | {"takes_value": not each.is_flag}
    for word, subcommand in getattr(command, "commands", {}).items():
        surface |= command_surface(subcommand, f"{name} {word}")
    return surface


def choices_of(hint):
    if isinstance(hint, EnumType):
        return [each.value for each in hint]
    if get_origin(hint) is Literal:
        return [*get_args(hint)]
    return [choice for part in get_args(hint) for choice in choices_of(part)]


def route_surface(openapi):
    def resolved(schema):
        schema = schema.get("anyOf", [schema])[0]
        return openapi["components"]["schemas"].get(schema.get("$ref", "").split("/")[-1], schema)

    def facts(schema, required):
        names = {"default": "default", "enum": "choices", "minimum": "min", "maximum": "max"}
        found = {names[key]: value for key, value in resolved(schema).items() if key in names}
        return found | ({"required": True} if required else {})

    surface = {}
    for path, methods in openapi["paths"].items():
        for method, route in methods.items():
            own = surface[f"{method.upper()} {path}"] = {}
            for each in route.get("parameters", ()):
                own[f"{each['in']} {each['name']}"] = facts(each["schema"], each.get("required"))
            for media_type, content in route.get("requestBody", {}).get("content", {}).items():
                body = resolved(content["schema"])
                for name, schema in body["properties"].items():
                    own[f"{media_type} {name}"] = facts(schema, name in body.get("required", ()))
    return surface


def breaks(released, today):
    for thing, parameters in released.items():
        if thing not in today:
            yield f"{thing} is gone"
            continue
        for name, now in today[thing].items():
            if now.get("required") and not parameters.get(name, {}).get("required"):
                yield f"{thing}: {name} is now required"
        for name, then in parameters.items():
            now = today[thing].get(name)
            if now is None or not allows(now, then):
                yield f"{thing}: {name} was {then}, and is {now}"


def allows(now, then):
    """Choices and ranges may widen, and what was required may get a default."""
    endless = float("inf")
    widening = ("required", "choices", "min", "max")
    return (
        all(now.get(key) == value for key, value in then.items() if key not in widening)
        and set(then.get("choices", ())) <= set(now.get("choices", then.get("choices", ())))
        and now.get("min", -endless) <= then.get("min", -endless)
        and now.get("max", endless) >= then.get("max", endless)
    )


@pytest.fixture
def python(store):
    return python_surface(store)


@pytest.fixture
def commands(run, monkeypatch):
    """The application is caught as it starts, wherever it is defined."""
    apps, start = [], typer.Typer.__call__
    monkeypatch.setattr(
        typer.Typer, "__call__", lambda app, *a, **k: apps.append(app) or start(app, *a, **k)
    )
    run("--version")
    return command_surface(typer.main.get_command(apps[0]))


@pytest.fixture
def routes(http):
    return route_surface(http.get("/openapi.json").json())


@pytest.mark.parametrize("part", ["python", "commands", "routes"])
def test_nothing_is_taken_away(part, request):
    released = json.loads((RELEASED / "surface.json").read_text())[part]

    assert [*breaks(released, request.getfixturevalue(part))] == []
