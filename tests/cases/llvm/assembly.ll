; Inline PTX.

; The rules see through both statements, and find a sum of halves.
define i16 @read_back(i16 %x, i16 %y) {
  %sum = call i16 asm "{add.f16 $0,$1,$2;\0A}", "=h,h,h"(i16 %x, i16 %y)
  %r = call i16 asm "{ .reg .pred __$$p; setp.gt.f16 __$$p, $1, $2; selp.u16 $0, 7, 0, __$$p; }", "=h,h,h"(i16 %sum, i16 17408)
  ret i16 %r
}
; run: @read_back(0x4000, 0x4200) == 7
; run: @read_back(0x4000, 0x4000) == 0
; require: compute_packed_halves

define i32 @saturated_bytes(i32 %x, i32 %y) {
  %r = call i32 asm "vsub4.s32.s32.s32.sat $0,$1,$2,$3;", "=r,r,r,r"(i32 %x, i32 %y, i32 0)
  ret i32 %r
}
; run: @saturated_bytes(0x807f0510, 0x01ff0720) == 0x807ffef0

; No operation spells a loop. It is there twice, with one label.
define i32 @passed_through(i32 %x) {
  %1 = call i32 asm "{ .reg .pred p; again: shr.u32 $0, $0, $2; setp.gt.u32 p, $0, 9; @p bra again; }", "=r,0,n"(i32 %x, i32 1)
  %2 = call i32 asm "{ .reg .pred p; again: shr.u32 $0, $0, $2; setp.gt.u32 p, $0, 9; @p bra again; }", "=r,0,n"(i32 %x, i32 2)
  %r = add i32 %1, %2
  ret i32 %r
}
; run: @passed_through(1000) == 10

; The load must not be answered from the store before the statement.
define ptx_kernel void @clobbered(ptr %cell) {
  store i32 1, ptr %cell
  %both = call { i16, float } asm sideeffect "st.u32 [$2], 5; mov.b16 $0, 3; mov.f32 $1, 0f40000000;", "=h,=f,l,~{memory}"(ptr %cell)
  %x = load i32, ptr %cell
  %short = extractvalue { i16, float } %both, 0
  %real = extractvalue { i16, float } %both, 1
  %y = zext i16 %short to i32
  %z = fptoui float %real to i32
  %xy = mul i32 %x, %y
  %r = add i32 %xy, %z
  store i32 %r, ptr %cell
  ret void
}
; launch: grid=1 block=1 i32[1] == i32[1]:17

define i32 @masked(i32 %start, i32 %count) {
  %r = call i32 asm "bmsk.clamp.b32 $0, $1, $2;", "=r,r,r"(i32 %start, i32 %count)
  ret i32 %r
}
; run: @masked(4, 2) == 48
; run: @masked(28, 40) == 0xf0000000
; run: @masked(32, 1) == 0
