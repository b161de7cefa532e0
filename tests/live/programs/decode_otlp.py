"""Reads requests in base64, one a line, checks their tables, and prints their profiles as JSON."""

import base64
import json
import sys

from opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2 import (
    ExportProfilesServiceRequest,
)


def entry(table, index):
    assert 0 < index < len(table), index
    return table[index]


def check_tables(dictionary):
    tables = [table for _, table in dictionary.ListFields()]
    assert len(tables) == 7
    for table in tables:
        entries = [each if isinstance(each, str) else each.SerializeToString() for each in table]
        assert not entries[0] and len(set(entries)) == len(entries)


def frame(dictionary, index):
    (line,) = entry(dictionary.location_table, index).lines
    function = entry(dictionary.function_table, line.function_index)
    name = entry(dictionary.string_table, function.name_strindex)
    if line.line:
        assert name.endswith(f":{line.line})")
        assert entry(dictionary.string_table, function.filename_strindex)
    return name


def decode_sample(dictionary, sample):
    stack = entry(dictionary.stack_table, sample.stack_index)
    attributes = [entry(dictionary.attribute_table, at) for at in sample.attribute_indices]
    labels = {
        entry(dictionary.string_table, each.key_strindex): each.value.string_value
        for each in attributes
    }
    (value,) = sample.values
    assert not sample.link_index and not sample.timestamps_unix_nano
    return [[frame(dictionary, index) for index in stack.location_indices], labels, value]


def decode(body):
    request = ExportProfilesServiceRequest.FromString(body)
    request.DiscardUnknownFields()
    assert request.ByteSize() == len(body), "a field has the wrong number or type"
    dictionary = request.dictionary
    check_tables(dictionary)
    (resource,) = request.resource_profiles
    labels = {pair.key: pair.value.string_value for pair in resource.resource.attributes}
    (scope,) = resource.scope_profiles
    assert scope.scope.name == "scalene-bpf"
    for profile in scope.profiles:
        assert len(profile.profile_id) == 16 and any(profile.profile_id)
        kind = [profile.sample_type.type_strindex, profile.sample_type.unit_strindex]
        yield [
            ":".join(entry(dictionary.string_table, index) for index in kind),
            labels,
            profile.time_unix_nano,
            [decode_sample(dictionary, sample) for sample in profile.samples],
        ]


json.dump([one for line in sys.stdin for one in decode(base64.b64decode(line))], sys.stdout)
