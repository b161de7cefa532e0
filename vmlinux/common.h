/*
 * The kernel structures that bpf/ reads, cut down to the fields in use. CO-RE finds each
 * field's real offset by name when the programs load, so order and gaps do not matter here.
 */
#ifndef SCALENE_VMLINUX_COMMON_H
#define SCALENE_VMLINUX_COMMON_H

/* Until Linux 6.2 the resident page counts were plain atomics. This is read as a whole. */
struct mm_rss_stat {
	long long count[4];
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
	int counter;
} atomic_t;

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct signal_struct {
	atomic_t live;
	struct mm_struct *oom_mm; /* set once the OOM killer has chosen the process */
};

struct percpu_counter {
	long long count;
};

struct xol_area {
	unsigned long vaddr;
};

struct uprobes_state {
	struct xol_area *xol_area;
};

struct mm_struct {
	unsigned long brk;
	struct percpu_counter rss_stat[4];
	struct uprobes_state uprobes_state;
};

struct mm_struct___atomic_rss {
	struct mm_rss_stat rss_stat;
};

struct super_block {
	unsigned long s_magic;
};

struct inode {
	struct super_block *i_sb;
};

struct qstr {
	const unsigned char *name;
};

struct dentry {
	struct qstr d_name;
};

struct path {
	struct dentry *dentry;
};

struct file {
	struct path f_path;
	struct inode *f_inode;
};

struct vm_area_struct {
	unsigned long vm_start, vm_end;
	unsigned long vm_flags;
	struct file *vm_file;
};

struct task_struct {
	unsigned int flags;
	int on_cpu;
	int pagefault_disabled;
	int tgid;
	int exit_code;
	unsigned long min_flt;
	char comm[16];
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	struct signal_struct *signal;
	struct thread_struct thread;
};

struct bpf_iter__task {
	struct task_struct *task;
};

#pragma clang attribute pop

/* The context of a perf_event program. Its layout is ABI. */
struct bpf_perf_event_data {
	user_regs_t regs;
	__u64 sample_period;
	__u64 addr;
};

#define TASK_RUNNING 0
#define PF_EXITING 0x4
#define VM_MAYSHARE 0x80
#define VM_NORESERVE 0x200000
#define VM_WIPEONFORK 0x2000000
#define MM_FILEPAGES 0
#define MM_ANONPAGES 1
#define MM_SHMEMPAGES 3

#endif
