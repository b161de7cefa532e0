#!/usr/bin/env python3
"""Print user/cpython/versions.c: struct offsets and call opcodes for each CPython version.

Usage: scripts/generate_versions.py PYTHON... > user/cpython/versions.c

Name one interpreter for each minor version. Each needs its header files, and cc must work.
"""

from __future__ import annotations

import json
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

FIRST_WITH_DEBUG_OFFSETS = 13

QUERY = """
import dis, json, sys, sysconfig
print(json.dumps([sys.version_info[1], sysconfig.get_path("include"),
                  getattr(dis, "_all_opname", dis.opname)]))
"""

# A call opcode may run C code, unless it is specialised for a Python callee or is no real call.
CALL = re.compile(r"(INSTRUMENTED_|PRE)?CALL")
NOT_A_C_CALL = re.compile(
    r"CALL_PY_|CALL_(KW_)?BOUND_METHOD|CALL_KW_PY|CALL_EX_PY|CALL_ALLOC_AND_ENTER_INIT"
    r"|PRECALL_PYFUNC|PRECALL_BOUND_METHOD|CALL_INTRINSIC|CALL_FINALLY"
)

PROBE = """
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <structmember.h>
#include <stddef.h>
#include <internal/pycore_pystate.h>
#if PY_MINOR_VERSION >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if PY_MINOR_VERSION >= 11
#include <internal/pycore_dict.h>
#endif
#if PY_MINOR_VERSION >= 12
#include <opcode.h>
#endif
#if PY_MINOR_VERSION >= 13
#include <internal/pycore_object.h>
#include <internal/pycore_optimizer.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_frame.h>
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#else
#define _PyInterpreterFrame PyFrameObject
#endif
#ifdef Py_GIL_DISABLED
#define GC_HEAD_BYTES 0
#define THREADED_OBJECT(member) offsetof(PyObject, member)
#else
#define GC_HEAD_BYTES sizeof(PyGC_Head)
#define THREADED_OBJECT(member) 0
#endif
#define RUNTIME(member) offsetof(_PyRuntimeState, member)
#define INTERP(member) offsetof(PyInterpreterState, member)
#define TSTATE(member) offsetof(PyThreadState, member)
#define FRAME(member) offsetof(_PyInterpreterFrame, member)
#define GC(member) offsetof(struct _gc_runtime_state, member)
#define CODE(member) offsetof(PyCodeObject, member)

static int kind_shift(void)
{
    PyASCIIObject string = {0};
    unsigned state;
    string.state.kind = 7;
    string.state.compact = string.state.ascii = 1;
    memcpy(&state, &string.state, sizeof(state));
    if (state >> __builtin_ctz(state) != 31)
        abort(); /* The walker needs these five bits side by side. */
    return __builtin_ctz(state);
}

int main(void) { %s }
"""


@dataclass(frozen=True)
class Field:
    """One member of a layout, as a C expression over CPython's headers."""

    name: str
    expression: str
    first: int = 8
    last: int = 99
    debug_member: str = ""  # where _Py_DebugOffsets gives it, if it does
    debug_gives: str = ""  # the neighbour that the member describes, if not the field itself


FIELDS = [
    Field("runtime_interpreters", "RUNTIME(interpreters.head)", 8, 99, "runtime_state.interpreters_head"),
    Field("runtime_finalizing", "RUNTIME(finalizing)", 8, 8),
    Field("runtime_finalizing", "RUNTIME(_finalizing)", 9, 99, "runtime_state.finalizing"),
    Field("runtime_gil", "RUNTIME(ceval.gil)", 8, 11),
    Field("runtime_current", "RUNTIME(gilstate.tstate_current)", 8, 11),
    Field("interp_next", "INTERP(next)", 8, 99, "interpreter_state.next"),
    Field("interp_threads", "INTERP(tstate_head)", 8, 10),
    Field("interp_threads", "INTERP(threads.head)", 11, 99, "interpreter_state.threads_head"),
    Field("tstate_next", "TSTATE(next)", 8, 99, "thread_state.next"),
    Field("tstate_frame", "TSTATE(frame)", 8, 10),
    Field("tstate_frame", "TSTATE(cframe)", 11, 12),
    Field("tstate_frame", "TSTATE(current_frame)", 13, 99, "thread_state.current_frame"),
    Field("tstate_thread_id", "TSTATE(thread_id)", 8, 99, "thread_state.thread_id"),
    Field("tstate_context_version", "TSTATE(context_ver)", 8, 99, "thread_state.datastack_chunk", "TSTATE(datastack_chunk)"),
    Field("tstate_status", "TSTATE(_status)", 12, 99, "thread_state.status"),
    Field("tstate_cframe", "TSTATE(cframe)", 10, 12),
    Field("tstate_executor", "TSTATE(current_executor)", 14),
    Field("has_cframe", "1", 11, 12),
    Field("cframe_frame", "offsetof(_PyCFrame, current_frame)", 11, 12),
    Field("frame_previous", "FRAME(f_back)", 8, 10),
    Field("frame_previous", "FRAME(previous)", 11, 99, "interpreter_frame.previous"),
    Field("frame_code", "FRAME(f_code)", 8, 12),
    Field("frame_code", "FRAME(f_executable)", 13, 99, "interpreter_frame.executable"),
    Field("frame_position", "FRAME(f_lasti)", 8, 10),
    Field("frame_position", "FRAME(prev_instr)", 11, 12),
    Field("frame_position", "FRAME(instr_ptr)", 13, 99, "interpreter_frame.instr_ptr"),
    Field("frame_owner", "FRAME(owner)", 12, 99, "interpreter_frame.owner"),
    Field("frame_tlbc_index", "0", 14, 99, "interpreter_frame.tlbc_index"),
    Field("lasti_is_index", "1", 10, 10),
    Field("object_type", "offsetof(PyObject, ob_type)", 8, 99, "pyobject.ob_type"),
    Field("code_name", "CODE(co_name)", 8, 10),
    Field("code_name", "CODE(co_qualname)", 11, 99, "code_object.qualname"),
    Field("code_filename", "CODE(co_filename)", 8, 99, "code_object.filename"),
    Field("code_line_table", "CODE(co_lnotab)", 8, 9),
    Field("code_line_table", "CODE(co_linetable)", 10, 99, "code_object.linetable"),
    Field("code_first_line", "CODE(co_firstlineno)", 8, 99, "code_object.firstlineno"),
    Field("code_bytecode", "CODE(co_code)", 8, 10),
    Field("code_adaptive", "CODE(co_code_adaptive)", 11, 99, "code_object.co_code_adaptive"),
    Field("code_version", "CODE(co_version)", 12, 99, "code_object.localsplusnames", "CODE(co_localsplusnames)"),
    Field("code_tlbc", "0", 14, 99, "code_object.co_tlbc"),
    Field("code_monitoring", "CODE(_co_monitoring)", 12, 99, "code_object.linetable", "CODE(co_linetable)"),
    Field("monitoring_lines", "offsetof(_PyCoMonitoringData, lines)", 12),
    Field("monitoring_opcodes", "offsetof(_PyCoMonitoringData, per_instruction_opcodes)", 12),
    Field("code_executors", "CODE(co_executors)", 13, 99, "code_object.linetable", "CODE(co_linetable)"),
    Field("executor_opcode", "offsetof(_PyExecutorObject, vm_data.opcode)", 13),
    Field("executor_code_size", "offsetof(_PyExecutorObject, jit_size)", 14),
    Field("executor_code", "offsetof(_PyExecutorObject, jit_code)", 14),
    Field("instrumented_line", "INSTRUMENTED_LINE", 12),
    Field("instrumented_instruction", "INSTRUMENTED_INSTRUCTION", 12),
    Field("enter_executor", "ENTER_EXECUTOR", 13),
    Field("bytes_size", "offsetof(PyVarObject, ob_size)", 8, 99, "bytes_object.ob_size"),
    Field("bytes_data", "offsetof(PyBytesObject, ob_sval)", 8, 99, "bytes_object.ob_sval"),
    Field("str_length", "offsetof(PyASCIIObject, length)", 8, 99, "unicode_object.length"),
    Field("str_state", "offsetof(PyASCIIObject, state)", 8, 99, "unicode_object.state"),
    Field("str_kind_shift", "kind_shift()"),
    Field("str_ascii_data", "sizeof(PyASCIIObject)", 8, 99, "unicode_object.asciiobject_size"),
    Field("str_compact_data", "sizeof(PyCompactUnicodeObject)", 8, 99, "unicode_object.asciiobject_size", "sizeof(PyASCIIObject)"),
    Field("tstate_interp", "TSTATE(interp)", 8, 99, "thread_state.interp"),
    Field("interp_gil", "INTERP(ceval.gil)", 12, 99, "interpreter_state.ceval_gil"),
    Field("gil_bytes", "sizeof(struct _gil_runtime_state)"),
    Field("runtime_gc", "RUNTIME(gc)", 8, 8),
    Field("interp_gc", "INTERP(gc)", 9, 99, "interpreter_state.gc"),
    Field("gc_collecting", "GC(collecting)", 8, 99, "gc.collecting"),
    Field("gc_stats_before", "GC(collecting) - GC(generation_stats)"),
    Field("gc_stats_bytes", "sizeof(struct gc_generation_stats)"),
    Field("gc_stats_count", "offsetof(struct gc_generation_stats, collections)"),
    Field("gc_young_records", "GC_YOUNG_STATS_SIZE", 15),
    Field("gc_old_records", "GC_OLD_STATS_SIZE", 15),
    Field("interp_modules", "INTERP(modules)", 8, 11),
    Field("interp_modules", "INTERP(imports.modules)", 12, 99, "interpreter_state.imports_modules"),
    Field("gen_frame", "offsetof(PyGenObject, gi_frame)", 8, 10),
    Field("gen_frame", "offsetof(PyGenObject, gi_iframe)", 11, 99),
    Field("gen_state", "offsetof(PyGenObject, gi_frame_state)", 11, 99),
    Field("frame_state", "FRAME(f_state)", 10, 10),
    Field("first_suspended", "FRAME_SUSPENDED", 10, 99),
    Field("last_suspended", "FRAME_SUSPENDED", 10, 12),
    Field("last_suspended", "FRAME_SUSPENDED_YIELD_FROM", 13, 14),
    Field("last_suspended", "FRAME_SUSPENDED_YIELD_FROM_LOCKED", 15, 99),
    Field("frame_stack", "FRAME(f_valuestack)", 10, 10),
    Field("frame_stack", "FRAME(localsplus)", 11, 13, "interpreter_frame.localsplus"),
    Field("frame_stack_top", "FRAME(f_stacktop)", 8, 9),
    Field("frame_stack_top", "FRAME(f_stackdepth)", 10, 10),
    Field("frame_stack_top", "FRAME(stacktop)", 11, 13),
    Field("frame_stack_top", "FRAME(stackpointer)", 14, 99, "interpreter_frame.stackpointer"),
    Field("frame_locals", "FRAME(f_localsplus)", 8, 10),
    Field("frame_locals", "FRAME(localsplus)", 11, 99, "interpreter_frame.localsplus"),
]  # fmt: skip

# The members of struct object_layout.
OBJECT_FIELDS = [
    Field("type_name", "offsetof(PyTypeObject, tp_name)"),
    Field("type_flags", "offsetof(PyTypeObject, tp_flags)"),
    Field("type_size", "offsetof(PyTypeObject, tp_basicsize)"),
    Field("type_dict_offset", "offsetof(PyTypeObject, tp_dictoffset)"),
    Field("type_shared_keys", "offsetof(PyHeapTypeObject, ht_cached_keys)", 11),
    Field("heap_type_flag", "Py_TPFLAGS_HEAPTYPE"),
    Field("managed_dict_flag", "Py_TPFLAGS_MANAGED_DICT", 11),
    Field("inline_values_flag", "Py_TPFLAGS_INLINE_VALUES", 13),
    Field("managed_dict", "-3 * sizeof(void *)", 11, 12),
    Field("managed_dict", "MANAGED_DICT_OFFSET", 13),
    Field("values_valid", "offsetof(PyDictValues, valid)", 13),
    Field("values_items", "offsetof(PyDictValues, values)", 11),
    Field("tuple_items", "offsetof(PyTupleObject, ob_item)"),
    Field("list_items", "offsetof(PyListObject, ob_item)"),
    Field("dict_used", "offsetof(PyDictObject, ma_used)"),
    Field("set_used", "offsetof(PySetObject, used)"),
    Field("int_digits", "offsetof(PyLongObject, ob_digit)", 8, 11),
    Field("int_digits", "offsetof(PyLongObject, long_value.ob_digit)", 12),
    Field("int_tag", "offsetof(PyLongObject, long_value.lv_tag)", 12),
    Field("float_value", "offsetof(PyFloatObject, ob_fval)"),
    Field("cell_value", "offsetof(PyCellObject, ob_ref)"),
    Field("method_self", "offsetof(PyMethodObject, im_self)"),
    Field("builtin_self", "offsetof(PyCFunctionObject, m_self)"),
    Field("builtin_definition", "offsetof(PyCFunctionObject, m_ml)"),
    Field("code_names", "CODE(co_names)"),
    Field("code_variables[0]", "CODE(co_varnames)", 8, 10),
    Field("code_variables[1]", "CODE(co_cellvars)", 8, 10),
    Field("code_variables[2]", "CODE(co_freevars)", 8, 10),
    Field("code_variables[0]", "CODE(co_localsplusnames)", 11),
    Field("code_handlers", "CODE(co_exceptiontable)", 11),
    Field("frame_globals", "FRAME(f_globals)"),
    Field("frame_values", "FRAME(f_valuestack)", 8, 10),
    Field("frame_block_count", "FRAME(f_iblock)", 8, 10),
    Field("frame_block_levels", "FRAME(f_blockstack[0].b_level)", 8, 10),
    Field("block_bytes", "sizeof(PyTryBlock)", 8, 10),
    Field("state_created", "FRAME_CREATED", 10),
    Field("state_executing", "FRAME_EXECUTING", 10),
    Field("gil_locked", "offsetof(struct _gil_runtime_state, locked)"),
    Field("local_count", "THREADED_OBJECT(ob_ref_local)", 13),
    Field("shared_count", "THREADED_OBJECT(ob_ref_shared)", 13),
    Field("gc_head_bytes", "GC_HEAD_BYTES"),
    Field("gc_flag", "Py_TPFLAGS_HAVE_GC"),
    Field("metatype_flag", "Py_TPFLAGS_TYPE_SUBCLASS"),
    Field("preheader_flags", "Py_TPFLAGS_MANAGED_DICT", 11, 11),
    Field("preheader_flags", "Py_TPFLAGS_PREHEADER", 12),
    Field("type_item_size", "offsetof(PyTypeObject, tp_itemsize)"),
    Field("type_base", "offsetof(PyTypeObject, tp_base)"),
    Field("type_dict", "offsetof(PyTypeObject, tp_dict)"),
    Field("type_members", "offsetof(PyTypeObject, tp_members)"),
    Field("type_weak_offset", "offsetof(PyTypeObject, tp_weaklistoffset)"),
    Field("type_qualified_name", "offsetof(PyHeapTypeObject, ht_qualname)"),
    Field("values_embedded", "offsetof(PyDictValues, embedded)", 13),
    Field("list_allocated", "offsetof(PyListObject, allocated)"),
    Field("set_small_table", "offsetof(PySetObject, smalltable)"),
    Field("str_utf8", "offsetof(PyCompactUnicodeObject, utf8)"),
    Field("bytearray_allocated", "offsetof(PyByteArrayObject, ob_alloc)", 8, 14),
    Field("bytearray_data", "offsetof(PyByteArrayObject, ob_bytes)", 8, 14),
    Field("weak_callback", "offsetof(PyWeakReference, wr_callback)"),
    Field("function_code", "offsetof(PyFunctionObject, func_code)"),
    Field("function_defaults", "offsetof(PyFunctionObject, func_defaults)"),
    Field("function_keyword_defaults", "offsetof(PyFunctionObject, func_kwdefaults)"),
    Field("function_closure", "offsetof(PyFunctionObject, func_closure)"),
    Field("mimalloc.segment_bytes", "MI_SEGMENT_SIZE", 13),
    Field("mimalloc.slice_bytes", "MI_SEGMENT_SLICE_SIZE", 13),
    Field("mimalloc.segment_size", "offsetof(mi_segment_t, segment_size)", 13),
    Field("mimalloc.segment_slice_count", "offsetof(mi_segment_t, segment_slices)", 13),
    Field("mimalloc.segment_header_slices", "offsetof(mi_segment_t, segment_info_slices)", 13),
    Field("mimalloc.segment_entries", "offsetof(mi_segment_t, slice_entries)", 13),
    Field("mimalloc.segment_pages", "offsetof(mi_segment_t, slices)", 13),
    Field("mimalloc.page_bytes", "sizeof(mi_page_t)", 13),
    Field("mimalloc.page_slice_count", "offsetof(mi_page_t, slice_count)", 13),
    Field("mimalloc.page_capacity", "offsetof(mi_page_t, capacity)", 13),
    Field("mimalloc.page_block_size", "offsetof(mi_page_t, xblock_size)", 13),
    Field("mimalloc.page_free_lists[0]", "offsetof(mi_page_t, free)", 13),
    Field("mimalloc.page_free_lists[1]", "offsetof(mi_page_t, local_free)", 13),
    Field("mimalloc.page_free_lists[2]", "offsetof(mi_page_t, xthread_free)", 13),
]


def evaluate(expressions: list[str], include: str, free_threaded: bool) -> list[int]:
    """Compile integer expressions against one interpreter's headers and return their values."""
    body = "".join(f'printf("%ld\\n", (long)({text}));' for text in expressions)
    with tempfile.TemporaryDirectory() as directory:
        program = str(Path(directory) / "probe")
        command = ["cc", "-w", "-xc", "-", "-o", program, f"-I{include}", f"-I{include}/internal"]
        if free_threaded:
            command += ["-DPy_GIL_DISABLED=1", f"-I{include}/internal/mimalloc"]
        subprocess.run(command, input=PROBE % body, text=True, check=True)
        return [int(line) for line in subprocess.check_output([program]).split()]


def describe(minor: int, include: str, opcodes: list[str], free_threaded: bool) -> list[str]:
    fields = [field for field in FIELDS if field.first <= minor <= field.last]
    dynamic = [f for f in fields if f.debug_member and minor >= FIRST_WITH_DEBUG_OFFSETS]
    fixed = [field for field in fields if field not in dynamic]

    objects = [field for field in OBJECT_FIELDS if field.first <= minor <= field.last]

    expressions = [field.expression for field in fixed + objects]
    for field in dynamic:
        expressions.append(f"offsetof(_Py_DebugOffsets, {field.debug_member})")
        expressions.append(f"{field.expression} - {field.debug_gives or field.expression}")
    values = iter(evaluate(expressions, include, free_threaded))

    lines = [f".minor = {minor},", f".free_threaded = {str(free_threaded).lower()},"]
    lines += [f".layout.{field.name} = {next(values)}," for field in fixed]
    lines += [f".objects.{field.name} = {next(values)}," for field in objects]
    if dynamic:
        lines.append(".debug_fields = {")
        lines += [f"\tDEBUG_FIELD({f.name}, {next(values)}, {next(values)})," for f in dynamic]
        lines.append("},")
    lines += [
        f".calls_c[{number}] = true, /* {name} */"
        for number, name in enumerate(opcodes[:256])
        if CALL.match(name) and not NOT_A_C_CALL.match(name)
    ]
    return ["\t{", *(f"\t\t{line}" for line in lines), "\t},"]


def main(interpreters: list[str]) -> None:
    if not interpreters:
        sys.exit(__doc__)
    found = [json.loads(subprocess.check_output([path, "-c", QUERY])) for path in interpreters]
    print("/* Generated by scripts/generate_versions.py from CPython's headers. Do not edit. */")
    print('/* clang-format off */\n#include "cpython/versions.h"\n')
    print("const struct cpython_version cpython_versions[] = {")
    for minor, include, opcodes in sorted(found):
        for free_threaded in (False, True)[: 1 + (minor >= FIRST_WITH_DEBUG_OFFSETS)]:
            print("\n".join(describe(minor, include, opcodes, free_threaded)))
    print("\t{ 0 },\n};")


if __name__ == "__main__":
    main(sys.argv[1:])
