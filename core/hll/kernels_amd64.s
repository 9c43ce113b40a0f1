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
	ORB     dstDrop+16(FP), AX
	JNZ     loop
	PCALIGN $32

sameBase:
	VMOVDQU (DI)(CX*1), Y0
	VMOVDQU (SI)(CX*1), Y1
	VPAND   Y15, Y0, Y2
	VPAND   Y15, Y1, Y4
	VPMAXUB Y1, Y0, Y3 // the higher byte has the higher high nibble
	VPMAXUB Y4, Y2, Y2
	VPAND   Y14, Y3, Y3
	VPOR    Y3, Y2, Y2
	VMOVDQU Y2, (DI)(CX*1)
	VPXOR   Y0, Y2, Y2
	VPOR    Y2, Y9, Y9
	ADDQ    $32, CX
	CMPQ    CX, $CELLS
	JB      sameBase
	JMP     done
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

done:
	VPTEST Y9, Y9
	SETNE  ret+24(FP)
	VZEROUPPER
	RET

// Weights by cell, in two tables so that any two add up within a byte:
// 2^(7−cell) for cells 1 to 7, and 2^(14−cell) for cells 8 to 14.
DATA weights<>+0(SB)/8, $0x0102040810204000
DATA weights<>+8(SB)/8, $0
DATA weights<>+16(SB)/8, $0
DATA weights<>+24(SB)/8, $0x0001020408102040
GLOBL weights<>(SB), RODATA|NOPTR, $32

// WEIGH adds 255 less the weights of the cells in Y0 and Y1 to quadword totals.
// With one table inverted, the subtraction inside VPSADBW adds the two for free.
#define WEIGH(table, inverted, totals) \
	VPSHUFB Y0, table, Y2;    \
	VPSHUFB Y1, inverted, Y3; \
	VPSADBW Y3, Y2, Y2;       \
	VPADDQ  Y2, totals, totals

#define WEIGHCELLS(from) \
	NIBBLES(from, Y0, Y1); \
	WEIGH(Y13, Y11, Y10);  \
	WEIGH(Y12, Y6, Y9);    \
	VPCMPEQB Y14, Y0, Y0;  \
	VPCMPEQB Y14, Y1, Y1;  \
	VPADDB   Y1, Y0, Y0;   \
	VPSUBB   Y0, Y7, Y7

// func weighCellsAVX2(c *cells) (above uint64, atBase int)
TEXT ·weighCellsAVX2(SB), NOSPLIT, $0-24
	MOVQ           c+0(FP), SI
	LEAQ           CELLS(SI), DX
	MOVL           $15, AX
	SPLAT(X15, Y15)
	VPXOR          Y14, Y14, Y14
	VBROADCASTI128 weights<>+0(SB), Y13
	VBROADCASTI128 weights<>+16(SB), Y12
	VPCMPEQB       Y0, Y0, Y0
	VPXOR          Y0, Y13, Y11
	VPXOR          Y0, Y12, Y6
	VPXOR          Y10, Y10, Y10
	VPXOR          Y9, Y9, Y9
	VPXOR          Y8, Y8, Y8

block:
	// Zeros are counted in bytes, for as many rounds as cannot overflow them.
	VPXOR   Y7, Y7, Y7
	MOVL    $32, CX
	PCALIGN $32

loop:
	WEIGHCELLS((SI))
	WEIGHCELLS(32(SI))
	ADDQ    $64, SI
	DECL    CX
	JNZ     loop
	VPSADBW Y14, Y7, Y7
	VPADDQ  Y7, Y8, Y8
	CMPQ    SI, DX
	JB      block

	VPSLLQ $7, Y10, Y10
	VPADDQ Y9, Y10, Y10
	SUM(X10, Y10, AX)
	SUM(X8, Y8, BX)
	MOVQ   $(CELLS*255*(128+1)), CX
	SUBQ   AX, CX
	MOVQ   CX, above+8(FP)
	MOVQ   BX, atBase+16(FP)
	VZEROUPPER
	RET

// RAISE adds the base in Y14 to cells, and keeps the higher of that and ranks.
#define RAISE(cells, ranks) VPADDB Y14, cells, cells; VPMAXUB ranks, cells, cells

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
	PREFETCHT0 1024(SI)
	NIBBLES((SI), Y0, Y1)
	NIBBLES(32(SI), Y2, Y3)
	RAISE(Y0, (DI))
	RAISE(Y2, 32(DI))
	RAISE(Y1, CELLS(DI))
	RAISE(Y3, (CELLS+32)(DI))
	VMOVDQU    Y0, (DI)
	VMOVDQU    Y2, 32(DI)
	VMOVDQU    Y1, CELLS(DI)
	VMOVDQU    Y3, (CELLS+32)(DI)
	ADDQ       $64, SI
	ADDQ       $64, DI
	CMPQ       SI, DX
	JB         loop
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
