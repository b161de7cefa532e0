/* What bpf/ needs to know about x86-64: registers, system call numbers, the thread pointer. */
#ifndef SCALENE_VMLINUX_H
#define SCALENE_VMLINUX_H

#include <linux/types.h>

/* This layout is ABI, so it needs no relocation. */
struct pt_regs {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp, ss;
};
typedef struct pt_regs user_regs_t;

struct thread_struct {
	unsigned long fsbase;
} __attribute__((preserve_access_index));

#include "../common.h"

#define THREAD_POINTER(task) ((task)->thread.fsbase)

#define REG_IP(regs) ((regs)->ip)
#define REG_SP(regs) ((regs)->sp)
#define REG_FP(regs) ((regs)->bp)
#define REG_LINK(regs) 0
#define REG_ARG1(regs) ((regs)->di)
#define REG_ARG2(regs) ((regs)->si)
#define REG_ARG3(regs) ((regs)->dx)
#define REG_RESULT(regs) ((regs)->ax)
#define RETURN_ADDRESS_BYTES 8

#define SYSCALL_NUMBER(regs) ((long)(regs)->orig_ax)
#define SYSCALL_ARG1(regs) ((regs)->di)
#define SYSCALL_ARG4(regs) ((regs)->r10)

#define NR_MMAP 9
#define NR_MPROTECT 10
#define NR_MUNMAP 11
#define NR_BRK 12
#define NR_MREMAP 25
#define NR_MADVISE 28
#define NR_FUTEX 202
#define IS_RETURN_PROBE_SYSCALL(regs) (SYSCALL_NUMBER(regs) == 335)

#endif
