; The importer keeps plain `alloca`s as variables. Each function that follows the first two has one that must stay in memory.
target triple = "nvptx64-nvidia-cuda"

define i32 @sum_by_cases(i32 %n) {
entry:
  %state = alloca { i32, [2 x i32], i1 }
  call void @llvm.lifetime.start.p0(i64 16, ptr %state)
  store { i32, [2 x i32], i1 } zeroinitializer, ptr %state
  %odd = getelementptr { i32, [2 x i32], i1 }, ptr %state, i32 0, i32 1, i32 1
  br label %head
head:
  %i = load i32, ptr %state
  %next = add i32 %i, 1
  store i32 %next, ptr %state
  %low = and i32 %i, 3
  switch i32 %low, label %tail [ i32 1, label %add
                                 i32 3, label %add ]
add:
  %sum = load i32, ptr %odd
  %more = add i32 %sum, %i
  store i32 %more, ptr %odd
  %flag = getelementptr i8, ptr %state, i64 12
  store i1 true, ptr %flag
  br label %tail
tail:
  %goes_on = icmp slt i32 %next, %n
  br i1 %goes_on, label %head, label %done
done:
  %all = load { i32, [2 x i32], i1 }, ptr %state
  %total = extractvalue { i32, [2 x i32], i1 } %all, 1, 1
  %has_added = extractvalue { i32, [2 x i32], i1 } %all, 2
  %r = select i1 %has_added, i32 %total, i32 -1
  ret i32 %r
}
; forbid: load_through_pointer store_through_pointer
; run: @sum_by_cases(1) == -1
; run: @sum_by_cases(8) == 16

; Whatever an `i1` holds before it is set, it is 0 or 1.
define i32 @unset_truth() {
  %cell = alloca i1
  %truth = load i1, ptr %cell
  %wide = zext i1 %truth to i32
  %r = lshr i32 %wide, 1
  ret i32 %r
}
; run: @unset_truth() == 0

define i32 @overlapping(i64 %x) {
  %cell = alloca i64
  store i64 %x, ptr %cell
  %middle = getelementptr i16, ptr %cell, i64 1
  store i16 7, ptr %middle
  %r = load i32, ptr %cell
  ret i32 %r
}
; run: @overlapping(0x1111222233334444) == 0x00074444

define i32 @of_another_type(float %x) {
  %cell = alloca float
  store float %x, ptr %cell
  %r = load i32, ptr %cell
  ret i32 %r
}
; run: @of_another_type(0x1.0) == 0x3f800000

define i32 @through_a_stored_pointer(i32 %x) {
  %cell = alloca i32
  %holder = alloca ptr
  store i32 1, ptr %cell
  store ptr %cell, ptr %holder
  %pointer = load ptr, ptr %holder
  store i32 %x, ptr %pointer
  %r = load i32, ptr %cell
  ret i32 %r
}
; run: @through_a_stored_pointer(5) == 5

define i32 @through_a_phi(i32 %x) {
entry:
  %cells = alloca [2 x i32]
  %second = getelementptr i32, ptr %cells, i64 1
  store [2 x i32] [i32 1, i32 2], ptr %cells
  %is_zero = icmp eq i32 %x, 0
  br i1 %is_zero, label %join, label %other
other:
  br label %join
join:
  %pointer = phi ptr [ %cells, %entry ], [ %second, %other ]
  store i32 9, ptr %pointer
  %r = load i32, ptr %second
  ret i32 %r
}
; run: @through_a_phi(0) == 2
; run: @through_a_phi(1) == 9

define i32 @stepping_back(i64 %index) {
  %cells = alloca [2 x i32]
  store [2 x i32] [i32 1, i32 2], ptr %cells
  %end = getelementptr [2 x i32], ptr %cells, i64 1
  %last = getelementptr i32, ptr %end, i64 -1
  store i32 4, ptr %last
  %chosen = getelementptr i32, ptr %cells, i64 %index
  %r = load i32, ptr %chosen
  ret i32 %r
}
; run: @stepping_back(0) == 1
; run: @stepping_back(1) == 4

declare void @llvm.lifetime.start.p0(i64, ptr)
