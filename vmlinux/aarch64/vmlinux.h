/* What bpf/ needs to know about arm64: registers, system call numbers, the thread pointer. */
#ifndef SCALENE_VMLINUX_H
#define SCALENE_VMLINUX_H

#include <linux/types.h>

/* This layout is ABI, and struct pt_regs begins with it. */
struct user_pt_regs {
	__u64 regs[31];
	__u64 sp, pc, pstate;
};
typedef struct user_pt_regs user_regs_t;

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct pt_regs {
	__u64 orig_x0;
	__s32 syscallno;
};

struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
};

#pragma clang attribute pop

#include "../common.h"

#define THREAD_POINTER(task) ((task)->thread.uw.tp_value)

#define USER_REGS(registers) ((const struct user_pt_regs *)(registers))
#define REG_IP(registers) (USER_REGS(registers)->pc)
#define REG_SP(registers) (USER_REGS(registers)->sp)
#define REG_FP(registers) (USER_REGS(registers)->regs[29])
#define REG_LINK(registers) (USER_REGS(registers)->regs[30])
#define REG_ARG1(registers) (USER_REGS(registers)->regs[0])
#define REG_ARG2(registers) (USER_REGS(registers)->regs[1])
#define REG_ARG3(registers) (USER_REGS(registers)->regs[2])
#define REG_RESULT(registers) (USER_REGS(registers)->regs[0])
#define RETURN_ADDRESS_BYTES 0

#define SYSCALL_NUMBER(registers) ((long)(registers)->syscallno)
#define SYSCALL_ARG1(registers) ((registers)->orig_x0)
#define SYSCALL_ARG4(registers) (USER_REGS(registers)->regs[3])

#define NR_FUTEX 98
#define NR_BRK 214
#define NR_MUNMAP 215
#define NR_MREMAP 216
#define NR_MMAP 222
#define NR_MPROTECT 226
#define NR_MADVISE 233
#define IS_RETURN_PROBE_SYSCALL(registers) 0

#endif
