/* Reads the arguments of a USDT probe from the places that its cookie gives. */
#ifndef SCALENE_BPF_USDT_H
#define SCALENE_BPF_USDT_H

#include "common.h"

/* Returns 0 if it cannot be read. */
static __always_inline __u64 usdt_argument(struct pt_regs *registers, __u64 cookie, int index)
{
	__u64 place = cookie >> (PROBE_ARGUMENT_SHIFT + index * ARGUMENT_BITS) &
		      ((1 << ARGUMENT_BITS) - 1);
	__u64 value = 0;
	bpf_probe_read_kernel(&value, sizeof(value),
			      (void *)registers + 8 * (place & ARGUMENT_REGISTER_MASK));
	__u64 words = (place >> ARGUMENT_OFFSET_SHIFT) - ARGUMENT_OFFSET_BIAS;
	if (place & ARGUMENT_IS_IN_MEMORY)
		bpf_probe_read_user(&value, sizeof(value), (void *)(value + 8 * words));
	return value;
}

#endif
