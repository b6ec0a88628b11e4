/* What every ARC EM shares: the vector table, start-up and faults. */
#define UNALIGNED_ACCESS (1 << 19)
#define INT_VECTOR_BASE 0x25
#define ERET 0x400
#define ECR 0x403

/* No interrupt is ever enabled, so the table ends with the exceptions. */
    .section .vectors, "a"
    .balign 1024
vectors:
    .long _start
    .rept 15
    .long on_fault
    .endr

    .text
    .balign 4
    .global _start
    .type _start, @function
_start:
    kflag UNALIGNED_ACCESS
    mov r0, @vectors
    sr r0, [INT_VECTOR_BASE]
    mov sp, @stack_end
    mov fp, 0
    b @start_program

/* A fault may be a stack overflow, so the report gets a fresh stack. */
    .balign 4
on_fault:
    lr r0, [ERET]
    lr r1, [ECR]
    mov sp, @stack_end
    b @report_fault
