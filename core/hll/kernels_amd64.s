//go:build !noasm

#include "textflag.h"

// The AVX2 twins of the kernels in kernels.go. No pointer is assumed aligned.

#define CELLS 8192
#define RANKS 16384

// SPLAT fills a vector with the low byte of AX.
#define SPLAT(x, y) VMOVD AX, x; VPBROADCASTB x, y

// NIBBLES loads 32 bytes of cells as two vectors. Y15 must hold 0x0f.
#define NIBBLES(from, low, high) \
	VMOVDQU from, low;     \
	VPSRLW  $4, low, high; \
	VPAND   Y15, low, low; \
	VPAND   Y15, high, high

// SUM adds up the four quadwords of a vector into a general register.
#define SUM(x, y, to) \
	VEXTRACTI128 $1, y, X0;    \
	VPADDQ       X0, x, x;     \
	VPSHUFD      $0x4e, x, X0; \
	VPADDQ       X0, x, x;     \
	VMOVQ        x, to

// func mergeCellsAVX2(dst, src *cells, dstDrop, srcDrop uint8) bool
// High nibbles are compared where they lie, against drops shifted to match.
TEXT ·mergeCellsAVX2(SB), NOSPLIT, $0-25
	MOVQ    dst+0(FP), DI
	MOVQ    src+8(FP), SI
	MOVL    $15, AX
	SPLAT(X15, Y15)
	VPSLLW  $4, Y15, Y14
	MOVBLZX dstDrop+16(FP), AX
	SPLAT(X13, Y13)
	VPMINUB Y15, Y13, Y13
	VPSLLW  $4, Y13, Y12
	MOVBLZX srcDrop+17(FP), AX
	SPLAT(X11, Y11)
	VPMINUB Y15, Y11, Y11
	VPSLLW  $4, Y11, Y10
	VPXOR   Y9, Y9, Y9
	XORL    CX, CX
	PCALIGN $32

loop:
	VMOVDQU  (DI)(CX*1), Y0
	VMOVDQU  (SI)(CX*1), Y1
	VPAND    Y15, Y0, Y2
	VPAND    Y14, Y0, Y3
	VPAND    Y15, Y1, Y4
	VPAND    Y14, Y1, Y5
	VPSUBUSB Y13, Y2, Y2
	VPSUBUSB Y12, Y3, Y3
	VPSUBUSB Y11, Y4, Y4
	VPSUBUSB Y10, Y5, Y5
	VPMAXUB  Y4, Y2, Y2
	VPMAXUB  Y5, Y3, Y3
	VPOR     Y3, Y2, Y2
	VMOVDQU  Y2, (DI)(CX*1)
	VPXOR    Y0, Y2, Y2
	VPOR     Y2, Y9, Y9
	ADDQ     $32, CX
	CMPQ     CX, $CELLS
	JB       loop
	VPTEST   Y9, Y9
	SETNE    ret+24(FP)
	VZEROUPPER
	RET

// Three tables indexed by cell, each small enough that two lookups add up within
// a byte: 2^(7−cell) for cells 1 to 7, 2^(14−cell) for 8 to 14, and 1 for 0.
DATA weights<>+0(SB)/8, $0x0102040810204000
DATA weights<>+8(SB)/8, $0
DATA weights<>+16(SB)/8, $0
DATA weights<>+24(SB)/8, $0x0001020408102040
DATA weights<>+32(SB)/8, $1
DATA weights<>+40(SB)/8, $0
GLOBL weights<>(SB), RODATA|NOPTR, $48

// LOOKUP adds a table's entries for the cells in Y0 and Y1 into Y2.
#define LOOKUP(table) \
	VPSHUFB Y0, table, Y2; \
	VPSHUFB Y1, table, Y3; \
	VPADDB  Y3, Y2, Y2

// WIDEN adds the bytes of a vector to quadword totals. Y14 must be zero.
#define WIDEN(bytes, totals) VPSADBW Y14, bytes, bytes; VPADDQ bytes, totals, totals

// func weighCellsAVX2(c *cells) (above uint64, atBase int)
TEXT ·weighCellsAVX2(SB), NOSPLIT, $0-24
	MOVQ           c+0(FP), SI
	LEAQ           CELLS(SI), DX
	MOVL           $15, AX
	SPLAT(X15, Y15)
	VPXOR          Y14, Y14, Y14
	VBROADCASTI128 weights<>+0(SB), Y13
	VBROADCASTI128 weights<>+16(SB), Y12
	VBROADCASTI128 weights<>+32(SB), Y11
	VPXOR          Y10, Y10, Y10
	VPXOR          Y9, Y9, Y9
	VPXOR          Y8, Y8, Y8

block:
	// Zeros are counted in bytes, for as many rounds as cannot overflow them.
	VPXOR   Y7, Y7, Y7
	MOVL    $64, CX
	PCALIGN $32

loop:
	NIBBLES((SI), Y0, Y1)
	LOOKUP(Y13)
	WIDEN(Y2, Y10)
	LOOKUP(Y12)
	WIDEN(Y2, Y9)
	LOOKUP(Y11)
	VPADDB Y2, Y7, Y7
	ADDQ   $32, SI
	DECL   CX
	JNZ    loop
	WIDEN(Y7, Y8)
	CMPQ   SI, DX
	JB     block

	VPSLLQ $7, Y10, Y10
	VPADDQ Y9, Y10, Y10
	SUM(X10, Y10, AX)
	SUM(X8, Y8, BX)
	MOVQ   AX, above+8(FP)
	MOVQ   BX, atBase+16(FP)
	VZEROUPPER
	RET

#define SPREAD(at) \
	NIBBLES(at(SI), Y0, Y1);        \
	VPADDB  Y14, Y0, Y0;            \
	VPADDB  Y14, Y1, Y1;            \
	VPMAXUB at(DI), Y0, Y0;         \
	VPMAXUB (CELLS+at)(DI), Y1, Y1; \
	VMOVDQU Y0, at(DI);             \
	VMOVDQU Y1, (CELLS+at)(DI)

// func spreadCellsAVX2(dst *ranks, src *cells, base uint8)
TEXT ·spreadCellsAVX2(SB), NOSPLIT, $0-17
	MOVQ    dst+0(FP), DI
	MOVQ    src+8(FP), SI
	LEAQ    CELLS(SI), DX
	MOVL    $15, AX
	SPLAT(X15, Y15)
	MOVBLZX base+16(FP), AX
	SPLAT(X14, Y14)
	PCALIGN $32

loop:
	SPREAD(0)
	SPREAD(32)
	ADDQ $64, SI
	ADDQ $64, DI
	CMPQ SI, DX
	JB   loop
	VZEROUPPER
	RET

// func packCellsAVX2(dst *cells, src *ranks, base uint8)
TEXT ·packCellsAVX2(SB), NOSPLIT, $0-17
	MOVQ    dst+0(FP), DI
	MOVQ    src+8(FP), SI
	MOVL    $15, AX
	SPLAT(X15, Y15)
	MOVBLZX base+16(FP), AX
	SPLAT(X14, Y14)
	XORL    CX, CX
	PCALIGN $32

loop:
	VMOVDQU (SI)(CX*1), Y0
	VMOVDQU CELLS(SI)(CX*1), Y1
	VPSUBB  Y14, Y0, Y0
	VPSUBB  Y14, Y1, Y1
	VPMINUB Y15, Y0, Y0
	VPMINUB Y15, Y1, Y1
	VPSLLW  $4, Y1, Y1
	VPOR    Y1, Y0, Y0
	VMOVDQU Y0, (DI)(CX*1)
	ADDQ    $32, CX
	CMPQ    CX, $CELLS
	JB      loop
	VZEROUPPER
	RET

// func mergeRanksAVX2(dst, src *ranks)
TEXT ·mergeRanksAVX2(SB), NOSPLIT, $0-16
	MOVQ    dst+0(FP), DI
	MOVQ    src+8(FP), SI
	XORL    CX, CX
	PCALIGN $32

loop:
	VMOVDQU (SI)(CX*1), Y0
	VPMAXUB (DI)(CX*1), Y0, Y0
	VMOVDQU Y0, (DI)(CX*1)
	ADDQ    $32, CX
	CMPQ    CX, $RANKS
	JB      loop
	VZEROUPPER
	RET

// func lowestRankAVX2(all *ranks) uint8
TEXT ·lowestRankAVX2(SB), NOSPLIT, $0-9
	MOVQ    all+0(FP), SI
	LEAQ    RANKS(SI), DX
	VMOVDQU (SI), Y0
	VMOVDQU Y0, Y1
	PCALIGN $32

loop:
	VPMINUB      (SI), Y0, Y0
	VPMINUB      32(SI), Y1, Y1
	ADDQ         $64, SI
	CMPQ         SI, DX
	JB           loop
	VPMINUB      Y1, Y0, Y0
	VEXTRACTI128 $1, Y0, X1
	VPMINUB      X1, X0, X0
	VPSRLW       $8, X0, X1
	VPMINUB      X1, X0, X0
	VPHMINPOSUW  X0, X0
	VMOVD        X0, AX
	MOVB         AX, ret+8(FP)
	VZEROUPPER
	RET

// func markAboveAVX2(dst *marks, src *ranks, floor uint8)
TEXT ·markAboveAVX2(SB), NOSPLIT, $0-17
	MOVQ    dst+0(FP), DI
	MOVQ    src+8(FP), SI
	MOVBLZX floor+16(FP), AX
	SPLAT(X15, Y15)
	XORL    CX, CX
	PCALIGN $32

loop:
	VMOVDQU   (SI)(CX*8), Y0
	VPCMPGTB  Y15, Y0, Y0
	VPMOVMSKB Y0, AX
	MOVL      AX, (DI)(CX*1)
	ADDQ      $4, CX
	CMPQ      CX, $(RANKS/8)
	JB        loop
	VZEROUPPER
	RET
