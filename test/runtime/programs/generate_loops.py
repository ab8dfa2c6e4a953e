#!/usr/bin/env python3
"""Writes a program of random kernels whose loops can all have safepoints.

usage: generate_loops.py STEM FIRST-SEED COUNT

In every second kernel, the loops are in functions that it calls.

The kernels have no races. Their integers never depend on their reals, so a
plain build must give the same integers, whatever the compiler fuses.
"""

import random
import sys
from pathlib import Path

PREAMBLE = """#pragma once
#include "Loops.h"

struct Walker { unsigned Key, Place; float Weight; unsigned Seen[2]; };
struct Holder { unsigned *Into; unsigned Step; };
class Counter {
public:
  __device__ explicit Counter(const unsigned *From) : Value(From[3] | 1) {}
  __device__ unsigned next() { return Value = Value * 5 + 1000 / (Value | 1); }
private:
  unsigned Value;
};
__device__ inline void setUp(Walker *W, unsigned Seed) {
  W->Key = 77; W->Place = Seed; W->Weight = 1; W->Seen[0] = W->Seen[1] = 0;
}
__device__ inline unsigned walk(Walker &W) {
  W.Place = mix(W.Place + W.Key);
  W.Weight = W.Weight * 0.5f + float(W.Place & 7);
  return W.Seen[W.Place & 1] += W.Place;
}
#define EACH(Index, Count) for (int Index = 0; Index < (Count); ++Index)
"""

MAIN = """#include "{stem}.cuh"
#include "Harness.cuh"

#include <cstring>

using Kernel = void (*)(unsigned *, const unsigned *, int, unsigned);

static void run(const char *Name, Kernel Code, dim3 Block, bool IsWide) {{
  if (const char *Only = std::getenv("ONLY"); Only && std::strcmp(Only, Name))
    return;
  // A wide grid has more blocks than can be resident.
  int Processors = 0;
  CHECK(cudaDeviceGetAttribute(&Processors, cudaDevAttrMultiProcessorCount,
                               0));
  const dim3 Grid(IsWide ? Processors * (Processors == 1 ? 3 : 24) : 1, 2);
  const size_t Words = size_t{{Grid.x}} * Grid.y * 128;
  Word *Integers = deviceZeros(2 * Words);
  Word *Inputs = deviceZeros(128);
  unsigned Values[256];
  for (unsigned Index = 0; Index < 256; ++Index)
    Values[Index] = mix(Index + 1);
  CHECK(cudaMemcpy(Inputs, Values, sizeof Values, cudaMemcpyDefault));
  Code<<<Grid, Block, 512>>>((unsigned *)Integers, (unsigned *)Inputs,
                             numberFrom("TRIPS", 100) / (IsWide ? 4 : 1), 9);
  std::printf("%s integers ", Name);
  printChecksum(Integers, Words);
  std::printf("%s reals ", Name);
  printChecksum(Integers + Words, Words);
  CHECK(cudaFree(Integers));
  CHECK(cudaFree(Inputs));
}}

int main() {{
{calls}
}}
"""


PLACE = """const unsigned Lanes = blockDim.x * blockDim.y * blockDim.z;
const unsigned Block = blockIdx.x + gridDim.x * blockIdx.y;
const unsigned Lane = threadIdx.x +
    blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z);
const unsigned Id = Block * Lanes + Lane;
unsigned *const Mine = Out + 2 * Id;
unsigned *const MyReal = Mine + 256 * gridDim.x * gridDim.y;
MyReal[1] += In[Salt & 255];"""


class Function:
    """A subclass sets the source of chance, and what the kernel may do."""

    def __init__(self, name, share_of_calls):
        self.name = name
        self.share_of_calls = share_of_calls
        self.leaving = "return"
        # The functions that it calls, and its own text.
        self.before = []
        self.lines = []
        self.count = self.loops = 0
        # What can be read, what can be written, and what the results fold in.
        self.values = ["Id", "Salt"]
        self.integers = ["Salt"] if self.chance(0.3) else []
        self.reals = []
        self.factors = []
        self.actions = []

    def chance(self, share):
        return self.random.random() < share

    def pick(self, *choices):
        return self.random.choice(choices)

    def fresh(self):
        self.count += 1
        return f"V{self.count}"

    def say(self, *lines):
        self.lines += lines

    def scope(self):
        lists = self.values, self.integers, self.reals, self.factors
        return [(each, len(each)) for each in (*lists, self.actions)]

    def leave(self, scope):
        """Folds the scope's variables into the results."""
        for name in self.values[scope[0][1]:]:
            self.say(f"Mine[0] = mix(Mine[0] + {name});")
        for name in self.reals[scope[2][1]:] + self.factors[scope[3][1]:]:
            self.say(f"MyReal[0] = mix(MyReal[0] + bitsOf({name}));")
        for each, length in scope:
            del each[length:]

    def value(self):
        a, b = self.pick(*self.values), self.pick(*self.values)
        return self.pick(
            a, f"{a} * 3u + {b}", f"({a} ^ {b} >> 3)", f"mix({a} + {b})",
            f"{a} / ({b} | 1u)", f"In[{a} & 255]",
        )

    def add(self, name, writable=True):
        self.values.append(name)
        if writable:
            self.integers.append(name)

    def declare(self):
        v, w, x = self.fresh(), self.fresh(), self.value()
        kind = self.random.randrange(16)
        if kind == 0:
            self.say(f"const unsigned {v} = {x}, {w} = {v} * 2 + 1;")
            self.add(v, False)
            self.add(w, False)
        elif kind == 1:
            self.say(f"const auto {v} = atomicAdd(Mine + 1, 3u) + {x};")
            self.add(v, False)
        elif kind == 2:
            self.say(f"unsigned {v}[4] = {{{x}, 1, In[Id & 255]}};")
            self.add(f"{v}[0]")
            self.add(f"{v}[{self.pick('2', f'{v}[0] & 3', 'Id & 3')}]")
        elif kind == 3:
            self.say(f"Walker {v};", f"setUp(&{v}, {x});")
            self.add(f"{v}.Place", False)
            self.reals.append(f"{v}.Weight")
            self.actions.append(f"Mine[0] += walk({v});")
        elif kind == 4:
            self.say(
                f"unsigned {v}[3] = {{1, 2, 3}};",
                f"{self.pick('unsigned', 'auto')} &{w} = {v}[({x}) % 3];",
            )
            self.add(w)
            self.add(f"{v}[1]")
        elif kind == 5:
            self.say(
                f"unsigned {v}a = {x}, {v}b = 5;",
                f"unsigned *{w} = &{v}a;",
            )
            self.add(f"(*{w})")
            self.add(f"{v}b", False)
            self.actions.append(f"{w} = {w} == &{v}a ? &{v}b : &{v}a;")
        elif kind == 6:
            self.say(f"const unsigned *{v} = In + (({x}) & 127);")
            self.add(f"(*{v})", False)
            self.actions.append(f"{v} = {v} == In + 255 ? In : {v} + 1;")
        elif kind == 7 and self.shared:
            self.say(
                f"Holder {v}{{&Common[Lane], {x}}};",
                f"unsigned *{w} = {v}.Step & 1 ? Mine + 1 : Common + Lane;",
            )
            self.add(f"(*{v}.Into)")
            self.add(f"(*{w})")
        elif kind == 8:
            self.say(f"Counter {v}(In + (Id & 63));")
            self.actions.append(f"Mine[1] ^= {v}.next();")
            self.say(f"Mine[1] += {v}.next();")
        elif kind == 9:
            self.say(
                f"unsigned {v} = {x};",
                f"const auto {w} = [&](unsigned By) {{ {v} += mix(By); }};",
                f"{w}(1);",
            )
            self.add(v, False)
            self.actions.append(f"{w}({v});")
        elif kind in (10, 11):
            self.say(f"{self.real} {v} = {self.real}(({x}) & 255) * 0.013f;")
            self.reals.append(v)
        elif kind == 12:
            self.say(
                f"const {self.real} {v} = {self.real}(({x}) & 15) * 0.031f;"
            )
            self.factors.append(v)
        elif kind == 13:
            self.say(f"unsigned {v};", f"{v} = {x};")
            self.add(v)
        else:
            self.say(f"unsigned {v}{self.pick(f' = {x}', f'(0 + {x})')};")
            self.add(v)

    def work(self, depth=0):
        kind = self.random.randrange(9)
        target = self.pick(*self.integers, "Mine[0]")
        if kind < 2 and self.reals:
            a, b = self.pick(*self.reals), self.pick(*self.reals)
            c = self.pick(*self.factors, "0.37f")
            small = f"{self.real}(({self.value()}) & 3)"
            # A product that the next trip adds to is one that could fuse.
            self.say(
                self.pick(
                    f"{a} = ({b} + {small}) * {c};",
                    f"{a} = {a} * 0.41f + {b} * {c} + {small};",
                )
            )
        elif kind < 4 and self.actions:
            self.say(self.pick(*self.actions))
        elif kind == 4 and depth < 2:
            self.say(f"if (({self.value()}) & 2) {{")
            self.work(depth + 1)
            self.say("} else {")
            self.work(depth + 1)
            self.say("}")
        elif kind == 5 and depth == 0 and self.chance(0.5):
            v = self.fresh()
            bound = self.pick("3", "(Id & 3) + 1")
            # A kernel with a safepoint of its own does not follow calls.
            bound = "3" if self.share_of_calls == 1 else bound
            self.say(f"for (unsigned {v} = 0; {v} < {bound}; ++{v}) {{")
            body = f"{target} += {v};" if bound == "3" else "Mine[1]++;"
            self.say(body, "}")
        else:
            self.say(f"{{ const unsigned Next = {self.value()};")
            self.say(f"{target} {self.pick('+=', '^=', '=')} Next + 1; }}")

    def meet(self):
        target = self.pick(*self.integers, "Mine[0]")
        if self.shuffles and self.chance(0.5):
            self.say(
                f"{{ const unsigned Got = __shfl_xor_sync(~0u, {self.value()},"
                f" {self.pick(1, 4, 16)}); {target} += Got; }}"
            )
        elif self.shared:
            self.say(
                f"Common[Lane] += mix({self.value()});",
                "__syncthreads();",
                "{ const unsigned Got = Common[(Lane + 33) % Lanes];",
                "__syncthreads();",
                f"{target} += Got; }}",
            )
        else:
            vote = f"__syncthreads_or(({self.value()}) == 1)"
            self.say(f"Mine[1] += {vote} + 1;")

    def loop(self, in_step):
        self.loops += 1
        i = self.fresh()
        n = "N" if in_step else self.pick("N", "N - int(Id % 7) * (N / 8)")
        if not in_step or self.chance(0.5):
            n = f"({n}) / {self.pick(1, 2)}"
        form = self.random.randrange(10)
        if form == 9 and in_step:
            form = 0
        first, end = [], "}"
        if form in (3, 4, 5, 6):
            self.say(f"int {i} = 0;")
        if form in (0, 1, 3, 7) and self.chance(0.3):
            self.say(f"#pragma unroll {self.pick(1, 2, 4)}")
        if form == 0:
            self.say(f"for (int {i} = 0; {i} < {n}; ++{i}) {{")
        elif form == 1:
            test = f"{i} <= 3ll * ({n})"
            self.say(f"for (long long {i} = 1; {test}; {i} += 3) {{")
        elif form == 2:
            test = f"{i} {self.pick('>', '>=')} 1"
            self.say(f"for (int {i} = {n}; {test}; {i}--) {{")
        elif form == 3:
            self.say(f"while ({i} < {n}) {{")
            first = [f"{i} += 1;"]
        elif form == 4:
            self.say(f"while ({i}++ != {n}) {{")
        elif form == 5:
            self.say("do {")
            end = f"}} while (++{i} < {n});"
        elif form == 6:
            self.say(f"{self.pick('for (;;)', 'while (true)')} {{")
            first = [f"if (++{i} > {n}) break;"]
        elif form == 7:
            self.say(f"EACH({i}, {n}) {{")
        elif form == 8:
            self.say(f"for (int {i} = In[1] & 3; {i} * 2 < {n} * 2; ++{i}) {{")
        else:
            test = f"{i} < N * int(Lanes)"
            self.say(f"for (int {i} = Id; {test}; {i} += Lanes) {{")
        self.say(*first)
        scope = self.scope()
        self.values.append(f"unsigned({i})")
        if self.chance(0.3):
            self.declare()
        for _ in range(self.random.randint(2, 5)):
            self.work()
            if self.chance(0.35):
                self.exit(i, in_step)
        if in_step:
            self.meet()
            if self.chance(0.3):
                self.say(f"if (({self.value()}) & 1) continue;")
        self.work()
        self.leave(scope)
        self.say(end)

    def exit(self, index, in_step):
        who = "Block" if in_step else "Id"
        rarely = f"mix({index} + {who}) % (N * 2) == 0"
        self.say(
            self.pick(
                f"if ({index} % 5 == 1) continue;",
                f"if ({rarely}) break;",
                f"if ({rarely}) {self.leaving if self.returns else 'break'};",
            )
        )

    def statements(self, may_meet, depth):
        scope = self.scope()
        loops_before = self.loops
        for _ in range(self.random.randint(1, 2) if depth == 0 else 1):
            for _ in range(self.random.randint(3 - depth, 5 - depth)):
                self.declare() if self.chance(0.7) else self.work()
            if may_meet and self.chance(0.3):
                self.meet()
            if self.returns and self.chance(0.4):
                few = f"Lane % 11 == {self.pick(3, 5)}"
                self.say(f"if ({few}) {self.leaving};")
            if depth < 2 and self.chance(0.35):
                self.branch(may_meet, depth)
            elif self.chance(self.share_of_calls):
                self.call(False)
            else:
                self.loop(may_meet and self.chance(0.4))
            if may_meet and self.chance(0.5):
                self.meet()
        assert self.loops > loops_before
        self.leave(scope)

    def branch(self, may_meet, depth):
        uniform = may_meet and self.chance(0.5)
        self.say(
            f"if ({self.pick('Block % 2 == 0', 'N > 0')}) {{"
            if uniform
            else f"if (mix({self.value()} + Id) % 4 != 1 || Lane == 0) {{"
        )
        self.statements(uniform, depth + 1)
        if self.chance(0.5):
            self.say("} else {")
            self.statements(uniform, depth + 1)
        self.say("}")

    def call(self, may_meet):
        self.loops += 1
        v, w, result = self.fresh(), self.fresh(), self.fresh()
        self.say(
            f"unsigned {v} = {self.value()};",
            f"Walker {w};",
            f"setUp(&{w}, {self.value()});",
        )
        callee = Callee(self, may_meet)
        common = ", Common" if self.shared else ""
        call = f"{callee.declare_in(self)}(Out, In, N, {self.value()}, "
        call += f"{v}, &{w}{common})"
        if callee.result == "void":
            self.say(f"{call};")
        elif self.chance(0.5):
            self.say(f"const {self.pick('auto', 'long')} {result} = {call};")
            self.add(f"unsigned({result})", False)
        else:
            form = self.pick("Mine[0] += {};", "Mine[1] = mix(Id + {});")
            self.say(form.format(call))
        self.add(v)
        self.add(f"{w}.Place", False)
        self.reals.append(f"{w}.Weight")


class Callee(Function):
    """A function, a functor or a lambda, which changes its caller's state."""

    def __init__(self, caller, may_meet):
        self.random = caller.random
        self.real = self.pick("float", "double")
        self.shared, self.shuffles = caller.shared, caller.shuffles
        self.returns = caller.returns
        share = 0.3 if caller.share_of_calls == 1 else 0
        super().__init__(caller.name + caller.fresh(), share)
        self.kind = self.pick("function", "functor", "lambda")
        self.result = self.pick("void", "unsigned")
        if self.result != "void":
            self.leaving = "return Salt"
        self.say(PLACE)
        self.add("Theirs")
        self.actions.append("Mine[0] += walk(*Far);")
        if self.kind == "functor":
            self.add("Member")
        if self.shared:
            self.add("Common[Lane]")
        self.statements(may_meet, 1)
        self.say(f"{self.leaving};")

    def declare_in(self, caller):
        """Gives the name to call it by."""
        head = (
            "(unsigned *Out, const unsigned *In, int N, unsigned Salt, "
            "unsigned &Theirs, Walker *Far"
            + (", unsigned *Common)" if self.shared else ")")
        )
        caller.before += self.before
        if self.kind == "lambda":
            start = f"const auto {self.name} = []{head} -> {self.result} {{"
            caller.say(start, *self.lines, "};")
        elif self.kind == "function":
            start = f"__device__ inline {self.result} {self.name}{head} {{"
            caller.before += [start, *self.lines, "}"]
        else:
            caller.before += [
                f"struct Type{self.name} {{ unsigned Member;",
                f"__device__ {self.result} operator(){head} {{",
                *self.lines,
                "} };",
            ]
            caller.say(f"Type{self.name} {self.name} = {{{caller.value()}}};")
            caller.add(f"{self.name}.Member")
        return self.name


class Kernel(Function):
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.template = self.chance(0.25)
        self.real = "Real" if self.template else self.pick("float", "double")
        self.shared = self.chance(0.6)
        # A shuffle must not read a lane that has returned.
        self.returns = self.chance(0.4)
        self.shuffles = not self.returns and self.chance(0.7)
        blocks = ["64", "32, 2", "32, 1, 3", "128"]
        ragged = [] if self.shuffles else ["40", "1"]
        self.block = self.pick(*blocks, *ragged)
        self.wide = self.chance(0.2)
        super().__init__(f"k{seed}", seed % 2)
        self.write()

    def write(self):
        if self.template:
            self.say("template <typename Real>")
        self.say(
            f"__global__ void {self.name}(unsigned *Out, const unsigned *In, "
            "int N, unsigned Salt) {",
            PLACE,
        )
        if self.shared:
            self.say(
                "DYNAMIC_SHARED(unsigned, Common);"
                if self.template or self.chance(0.5)
                else "__shared__ unsigned Common[128];",
                "Common[Lane] = Id;",
                "__syncthreads();",
            )
            self.add("Common[Lane]")
        if not self.share_of_calls or self.chance(0.7):
            self.statements(True, 0)
        # Only the last callee may wait for other threads.
        if self.share_of_calls and (self.loops == 0 or self.chance(0.4)):
            scope = self.scope()
            self.call(True)
            self.leave(scope)
        if self.shared:
            self.say("Mine[1] += Common[Lane];")
        self.say(f"}} // {self.loops} loops")

    def instance(self):
        return self.name + ("<float>" if self.template else "")


def main():
    stem, first, count = Path(sys.argv[1]), *map(int, sys.argv[2:])
    kernels = [Kernel(seed) for seed in range(first, first + count)]
    text = [PREAMBLE]
    text += ["\n".join(each.before + each.lines) + "\n" for each in kernels]
    text += ["#ifdef STAND_IN", "STAND_IN_DEVICE_CODE {"]
    text += [f"STAND_IN_BLOCK_KERNEL({each.instance()});" for each in kernels]
    stem.with_suffix(".cuh").write_text("\n".join([*text, "}", "#endif", ""]))
    calls = "\n".join(
        f'  run("{each.name}", {each.instance()}, dim3({each.block}), '
        f"{str(each.wide).lower()});"
        for each in kernels
    )
    program = MAIN.format(stem=stem.name, calls=calls)
    stem.with_suffix(".cu").write_text(program)


if __name__ == "__main__":
    main()
