/* The inner loops of int8 convolution and dense layers: four filters by one or two columns.
 * ts_dsp.h describes the data; ts_matmul_plain.c is the same in C.
 *
 * Register plan. Everything else lives in the stack frame.
 *   r0        the next pair of inputs
 *   r1        the next word of filters
 *   r4 - r7   first column: sums of filters 0 to 3
 *   r8 - r11  second column: sums of filters 0 to 3. With one column, r8 and r9 hold more weights
 *   r2, r3    two pairs of inputs; later a bias and a multiplier
 *   r12, lr   two words of weights; later a shift and the zero point
 */
#if defined(__ARM_FEATURE_DSP) && defined(__thumb2__) && defined(__GNUC__)

    .syntax unified
    .thumb

#define COLUMNS      0
#define COLUMNS_END  4
#define ENTRY        8
#define ZERO_POINT  12
#define FIRST       16
#define SECOND      20
#define FIRST_END   24
#define FRAME       28

#define UNROLL       8
#define FINISH4_SHIFTS 32
#define FINISH4_BYTES  36

/* Loads `regs` from consecutive words of filters. Neighbouring loads share a cycle. */
.macro load_weights advance, regs:vararg
    .set offset, 0
    .irp reg, \regs
    .if \advance
    ldr.w   \reg, [r1], #4
    .else
    ldr.w   \reg, [r1, #offset]
    .endif
    .set offset, offset + 4
    .endr
.endm

.macro unpack rotation, regs:vararg
    .irp reg, \regs
    sxtb16  \reg, \reg, ror #\rotation
    .endr
.endm

/* Four multiply-accumulates of two: `a` and `b` are the sums of the first column. */
.macro accumulate columns, a, b, second_a, second_b
    smlad   \a, r12, r2, \a
    smlad   \b, lr, r2, \b
    .if \columns == 2
    smlad   \second_a, r12, r3, \second_a
    smlad   \second_b, lr, r3, \second_b
    .else
    smlad   \a, r8, r3, \a
    smlad   \b, r9, r3, \b
    .endif
.endm

/* Sixteen products, from two words of inputs: odd filters first, then even ones. */
.macro step columns, fast, weights:vararg
    ldr.w   r2, [r0], #4
    ldr.w   r3, [r0], #4
    load_weights \fast, \weights
    .if !\fast
    unpack  8, \weights
    .endif
    accumulate \columns, r5, r7, r9, r11
    .if !\fast
    load_weights 1, \weights
    .endif
    unpack  0, \weights
    accumulate \columns, r4, r6, r8, r10
.endm

/* From one filter's sums to its outputs, in the same registers. */
.macro finish channel, scaled, sums:vararg
    ldr     r2, [r1, #8 * \channel]
    ldr     r3, [r1, #8 * \channel + 4]
    ldrb    r12, [r1, #FINISH4_SHIFTS + \channel]
    .irp sum, \sums
    .if \scaled
    add     \sum, r2, \sum, asr #7
    .else
    add     \sum, r2, \sum, lsl #1
    .endif
    smmulr  \sum, \sum, r3
    add     \sum, \sum, \sum, asr #31   /* so that a negative tie rounds away from zero */
    asrs    \sum, \sum, r12
    adc     \sum, \sum, lr              /* the carry is the rounding bit */
    ssat    \sum, #8, \sum
    .endr
.endm

.macro store4 pointer, slot, a, b, c, d
    strb    \a, [\pointer]
    strb    \b, [\pointer, #1]
    strb    \c, [\pointer, #2]
    strb    \d, [\pointer, #3]
    adds    \pointer, #4
    str     \pointer, [sp, #\slot]
.endm

.macro matmul name, columns, fast, weights:vararg
    .section .text.\name, "ax", %progbits
    .global \name
    .type \name, %function
    .p2align 2
\name:
    push    {r4-r11, lr}
    sub     sp, #FRAME
    ldm     r0, {r4-r7}                 /* blocks, block_count, pair_count, output_zero_point */
    str     r1, [sp, #COLUMNS]
    str     r7, [sp, #ZERO_POINT]
    str     r2, [sp, #FIRST]
    str     r3, [sp, #SECOND]
    add     r2, r2, r5, lsl #2
    str     r2, [sp, #FIRST_END]
    .if \columns == 1
    lsrs    r6, #1                      /* a step takes two pairs */
    .endif
    add     r1, r1, r6, lsl #3
    str     r1, [sp, #COLUMNS_END]
    /* The first pass enters the loop part-way, so that the last ends with it. */
    negs    r6, r6
    and     r6, r6, #UNROLL - 1
    movs    r2, #4 * (10 + (6 - 2 * \columns) * (4 - 2 * \fast))    /* the bytes of a step */
    adr     r3, 2f
    mla     r3, r6, r2, r3
    orr     r3, r3, #1
    str     r3, [sp, #ENTRY]
    mov     r1, r4

1:  movs    r4, #0
    .irp sum, r5, r6, r7
    mov     \sum, r4
    .endr
    .if \columns == 2
    .irp sum, r8, r9, r10, r11
    mov     \sum, r4
    .endr
    .endif
    ldr     r0, [sp, #COLUMNS]
    ldr     pc, [sp, #ENTRY]

    .p2align 2
2:  .rept UNROLL
    step    \columns, \fast, \weights
    .endr
    ldr     r2, [sp, #COLUMNS_END]
    cmp     r0, r2
    bne     2b

    .if \fast
    subs    r5, r4
    subs    r7, r6
    .if \columns == 2
    sub     r9, r8
    sub     r11, r10
    .endif
    .endif
    ldr     lr, [sp, #ZERO_POINT]
    .if \columns == 2
    finish  0, 0, r4, r8
    finish  1, \fast, r5, r9
    finish  2, 0, r6, r10
    finish  3, \fast, r7, r11
    .else
    finish  0, 0, r4
    finish  1, \fast, r5
    finish  2, 0, r6
    finish  3, \fast, r7
    .endif
    adds    r1, #FINISH4_BYTES

    ldr     r0, [sp, #FIRST_END]
    ldr     r2, [sp, #FIRST]
    .if \columns == 2
    ldr     r3, [sp, #SECOND]
    store4  r3, SECOND, r8, r9, r10, r11
    .endif
    store4  r2, FIRST, r4, r5, r6, r7
    cmp     r2, r0
    bne     1b

    add     sp, #FRAME
    pop     {r4-r11, pc}
    .size \name, . - \name
.endm

    matmul ts_matmul1_fast, 1, 1, r12, lr, r8, r9
    matmul ts_matmul1_wide, 1, 0, r12, lr, r8, r9
    matmul ts_matmul2_fast, 2, 1, r12, lr
    matmul ts_matmul2_wide, 2, 0, r12, lr

#endif

#if defined(__linux__) && defined(__ELF__)
    .section .note.GNU-stack, "", %progbits
#endif
