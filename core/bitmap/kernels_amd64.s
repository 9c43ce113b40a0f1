//go:build !noasm

#include "go_asm.h"
#include "textflag.h"

// The number of bits set in each nibble.
DATA nibbleCounts<>+0(SB)/8, $0x0302020102010100
DATA nibbleCounts<>+8(SB)/8, $0x0403030203020201
GLOBL nibbleCounts<>(SB), RODATA|NOPTR, $16

// Y15 holds nibbleCounts, Y14 the nibble mask, Y13 zero, Y12 the running count,
// and CX the offset into the bitsets.
#define BEGIN \
	VBROADCASTI128 nibbleCounts<>(SB), Y15; \
	MOVL           $0x0f, AX;               \
	VMOVD          AX, X14;                 \
	VPBROADCASTB   X14, Y14;                \
	VPXOR          Y13, Y13, Y13;           \
	VPXOR          Y12, Y12, Y12;           \
	XORL           CX, CX

// LOAD puts 128 bytes of a OP b in Y0 to Y3. b comes first because VPANDN inverts that side.
#define LOAD(OP) \
	VMOVDQU (DX)(CX*1), Y0;       \
	VMOVDQU 32(DX)(CX*1), Y1;     \
	VMOVDQU 64(DX)(CX*1), Y2;     \
	VMOVDQU 96(DX)(CX*1), Y3;     \
	OP      (SI)(CX*1), Y0, Y0;   \
	OP      32(SI)(CX*1), Y1, Y1; \
	OP      64(SI)(CX*1), Y2, Y2; \
	OP      96(SI)(CX*1), Y3, Y3

#define STORE \
	VMOVDQU Y0, (DI)(CX*1);   \
	VMOVDQU Y1, 32(DI)(CX*1); \
	VMOVDQU Y2, 64(DI)(CX*1); \
	VMOVDQU Y3, 96(DI)(CX*1)

// COUNT_BYTES replaces each byte of V by the number of bits set in it.
#define COUNT_BYTES(V) \
	VPSRLW  $4, V, Y4;   \
	VPAND   Y14, V, V;   \
	VPAND   Y14, Y4, Y4; \
	VPSHUFB V, Y15, V;   \
	VPSHUFB Y4, Y15, Y4; \
	VPADDB  Y4, V, V

// POPCOUNT adds the bits of Y0 to Y3 to the count, steps on, and compares CX with
// the end. A full adder first folds three vectors into ones (Y0) and twos (Y1).
#define POPCOUNT \
	VPXOR   Y0, Y1, Y5;   \
	VPAND   Y0, Y1, Y1;   \
	VPXOR   Y5, Y2, Y0;   \
	VPAND   Y5, Y2, Y2;   \
	VPOR    Y2, Y1, Y1;   \
	COUNT_BYTES(Y0);      \
	COUNT_BYTES(Y1);      \
	COUNT_BYTES(Y3);      \
	VPADDB  Y1, Y1, Y1;   \
	VPADDB  Y3, Y0, Y0;   \
	VPADDB  Y1, Y0, Y0;   \
	VPSADBW Y13, Y0, Y0;  \
	VPADDQ  Y0, Y12, Y12; \
	ADDQ    $128, CX;     \
	CMPQ    CX, $const_bitsetBytes

// TOTAL sums the four quadwords of Y12 into AX.
#define TOTAL \
	VEXTRACTI128 $1, Y12, X0; \
	VPADDQ       X12, X0, X0; \
	VPSRLDQ      $8, X0, X1;  \
	VPADDQ       X1, X0, X0;  \
	VMOVQ        X0, AX;      \
	VZEROUPPER

#define COMBINE(label, OP) \
label:         \
	LOAD(OP);  \
	STORE;     \
	POPCOUNT;  \
	JB  label; \
	JMP done

// func combineBitsetsAVX2(op operation, out, a, b *bitset) int
TEXT ·combineBitsetsAVX2(SB), NOSPLIT, $0-40
	MOVBLZX op+0(FP), BX
	MOVQ    out+8(FP), DI
	MOVQ    a+16(FP), SI
	MOVQ    b+24(FP), DX
	BEGIN
	CMPL    BX, $const_opOr
	JEQ     or
	CMPL    BX, $const_opXor
	JEQ     xor
	CMPL    BX, $const_opAndNot
	JEQ     andNot
	COMBINE(and, VPAND)
	COMBINE(or, VPOR)
	COMBINE(xor, VPXOR)
	COMBINE(andNot, VPANDN)

done:
	TOTAL
	MOVQ AX, ret+32(FP)
	RET

// func countAndAVX2(a, b *bitset) int
TEXT ·countAndAVX2(SB), NOSPLIT, $0-24
	MOVQ a+0(FP), SI
	MOVQ b+8(FP), DX
	BEGIN

loop:
	LOAD(VPAND)
	POPCOUNT
	JB loop
	TOTAL
	MOVQ AX, ret+16(FP)
	RET

// func countSharedAVX2(a, b []uint16) (shared, doneA, doneB int)
//
// Compares eight values of a with eight of b, all 64 pairs, then steps past the
// block that ends lower. Y1 holds b's block in one lane and the same turned by
// one value in the other, so four turns of a's block by two values meet every pair.
TEXT ·countSharedAVX2(SB), NOSPLIT, $0-72
	MOVQ  a_base+0(FP), SI
	MOVQ  a_len+8(FP), R8
	MOVQ  b_base+24(FP), DI
	MOVQ  b_len+32(FP), R9
	SUBQ  $8, R8
	SUBQ  $8, R9
	XORL  CX, CX
	XORL  DX, DX
	VPXOR Y12, Y12, Y12

block:
	MOVWLZX        14(SI)(CX*2), AX
	MOVWLZX        14(DI)(DX*2), BX
	VBROADCASTI128 (SI)(CX*2), Y0
	VBROADCASTI128 (DI)(DX*2), Y1
	VPALIGNR       $2, Y1, Y1, Y2
	VPBLENDD       $0xf0, Y2, Y1, Y1
	VPSHUFD        $0x39, Y0, Y2
	VPSHUFD        $0x4e, Y0, Y3
	VPSHUFD        $0x93, Y0, Y4
	VPCMPEQW       Y1, Y0, Y0
	VPCMPEQW       Y1, Y2, Y2
	VPCMPEQW       Y1, Y3, Y3
	VPCMPEQW       Y1, Y4, Y4
	VPOR           Y2, Y0, Y0
	VPOR           Y4, Y3, Y3
	VPOR           Y3, Y0, Y0
	VPSUBW         Y0, Y12, Y12
	LEAQ           8(CX), R10
	LEAQ           8(DX), R11
	CMPL           AX, BX
	CMOVQLE        R10, CX
	CMOVQGE        R11, DX
	CMPQ           CX, R8
	JGT            done
	CMPQ           DX, R9
	JLE            block

done:
	// A lane counts at most once per block of b, 512 in all, so it needs both its bytes.
	VPXOR   Y13, Y13, Y13
	VPSRLW  $8, Y12, Y0
	VPSLLW  $8, Y12, Y12
	VPSADBW Y13, Y0, Y0
	VPSADBW Y13, Y12, Y12
	VPSLLQ  $8, Y0, Y0
	VPADDQ  Y0, Y12, Y12
	TOTAL
	MOVQ    AX, shared+48(FP)
	MOVQ    CX, doneA+56(FP)
	MOVQ    DX, doneB+64(FP)
	RET

// EMIT stores the lowest bit of AX as a value and clears it. Without BMI1, TZCNT
// runs as BSF, which differs only for zero, whose result is never kept.
#define EMIT(offset) \
	TZCNTQ AX, BX;          \
	ADDL   R10, BX;         \
	MOVW   BX, offset(R11); \
	LEAQ   -1(AX), BX;      \
	ANDQ   BX, AX

// func extractPOPCNT(out []uint16, s *bitset) (words, n int)
//
// Writes four values at a time whether or not they exist, and lets the next word
// overwrite the excess: a loop per bit would mispredict at nearly every word.
TEXT ·extractPOPCNT(SB), NOSPLIT, $0-48
	MOVQ out_base+0(FP), DI
	MOVQ out_len+8(FP), R8
	MOVQ s+24(FP), SI
	SUBQ $4, R8
	XORL CX, CX
	XORL DX, DX

word:
	MOVQ    (SI)(CX*8), AX
	POPCNTQ AX, R9
	ADDQ    DX, R9
	CMPQ    R9, R8
	JGT     done
	LEAQ    (DI)(DX*2), R11
	MOVL    CX, R10
	SHLL    $6, R10

four:
	EMIT(0)
	EMIT(2)
	EMIT(4)
	EMIT(6)
	LEAQ 8(R11), R11
	JNZ  four
	MOVQ R9, DX
	INCQ CX
	CMPQ CX, $const_bitsetWords
	JB   word

done:
	MOVQ CX, words+32(FP)
	MOVQ DX, n+40(FP)
	RET
