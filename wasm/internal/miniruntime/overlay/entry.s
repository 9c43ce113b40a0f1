//go:build ignore

// This takes the place of the runtime's rt0_wasip1_wasm.s, through which all of its start-up is linked.

#include "go_asm.h"
#include "textflag.h"

// The linker exports this as _initialize. All Go code then runs as g0, on the one stack.
TEXT _rt0_wasm_wasip1_lib(SB),NOSPLIT,$0
	// The builder reads these three addresses here, since the linker writes no table of symbols.
	I64Const $runtime·pclntab(SB)
	Drop
	I64Const $runtime·epclntab(SB)
	Drop
	I64Const $runtime·end(SB)
	Drop

	// Each export starts from here too.
	MOVD $runtime·miniStack+const_miniStackSize(SB), SP
	MOVD $runtime·g0(SB), g
	I32Const $0
	Call runtime·miniStart(SB)
	Drop
	Return
