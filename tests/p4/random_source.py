"""Writes random, well-typed P4, and frames for its parser. See generate.py."""

from typing import NamedTuple

FEATURES = (
    *("wide", "signed", "shifts", "arithmetic", "validity", "stack", "varbit", "lookahead", "parser_logic"),
    *("subparser", "const_entries", "calls", "jumps", "switch", "registers", "counters", "meters", "direct"),
    *("hash", "digest", "checksums", "multicast", "egress", "time", "hints"),
)

_PARAMS = "inout headers_t hdr, inout meta_t meta, inout standard_metadata_t std"
_LAYOUTS = ((8,), (16,), (32,), (48,), (64,), (4, 4), (1, 7), (3, 13), (9, 7), (20, 12), (5, 33, 2))
_WIDTHS = (1, 3, 8, 8, 9, 16, 16, 32, 33, 48, 64)


def interesting(random, width):
    """Often an edge, or small, so that values meet."""
    top = 1 << width
    return random.choice((0, 1, 2, 3, top - 1, top >> 1, random.randrange(top), random.randrange(top))) % top


class Place(NamedTuple):
    text: str
    width: int
    signed: bool = False
    writable: bool = True

    @property
    def type(self):
        return _type(self.width, self.signed)


def _type(width, signed=False):
    return f"{'int' if signed else 'bit'}<{width}>"


def _braced(lines):
    return "{\n" + "".join(f"    {line}\n" for line in "\n".join(lines).splitlines()) + "}"


class Writer:
    def __init__(self, random, features):
        self.random, self.features = random, set(features)
        self._count = 0
        self._headers = {"h0": [Place("a", 48), Place("b", 48), Place("c", 8)]}
        self._headers |= {f"h{number}": self._layout() for number in range(1, random.randint(2, 4))}
        self._next = {}
        """By header: the state that each value of its last byte, `next`, leads to."""
        self._meta = [Place(f"m{n}", random.choice(_WIDTHS), self._uses("signed", 0.3)) for n in range(3)]
        self._places, self._globals, self._locals = [], [], []
        self._stage = "parser"

    def _uses(self, feature, chance=1):
        return feature in self.features and self.random.random() < chance

    def _name(self, prefix):
        self._count += 1
        return f"{prefix}{self._count}"

    def _hint(self):
        return self.random.choice((" @likely", " @unlikely")) if self._uses("hints", 0.5) else ""

    def _layout(self):
        widths = [width for _ in range(self.random.randint(1, 3)) for width in self.random.choice(_LAYOUTS)]
        widths += [self.random.choice((72, 128))] * self._uses("wide", 0.5)
        return [Place(f"f{n}", width, self._uses("signed", 0.2)) for n, width in enumerate(widths)]

    def program(self, statements):
        members = [f"{name}_t {name};" for name in self._headers]
        members += ["tag_t[3] tags;"] * self._uses("stack") + ["options_t options;"] * self._uses("varbit")
        types = [
            "error { Odd }",
            "enum bit<8> Kind { One = 1, Two = 2 }",
            "header tag_t { bit<7> label; bit<1> more; bit<8> value; }",
            "header options_t { varbit<48> data; }",
            *(
                f"header {name}_t " + _braced([*(f"{field.type} {field.text};" for field in fields), "bit<8> next;"])
                for name, fields in self._headers.items()
            ),
            "struct headers_t " + _braced(members),
            "struct meta_t " + _braced([*(f"{field.type} {field.text};" for field in self._meta), "bool flag;"]),
        ]
        self._places = [field._replace(text=f"meta.{field.text}") for field in self._meta]
        self._places += [
            field._replace(text=f"hdr.{name}.{field.text}") for name, each in self._headers.items() for field in each
        ]
        if self._uses("stack"):
            self._places += [Place("hdr.tags[0].label", 7), Place("hdr.tags[1].value", 8)]
        self._places += [Place("std.ingress_port", 9, writable=False), Place("std.packet_length", 32, writable=False)]
        parser = self._parser()
        self._places += [Place("std.ingress_global_timestamp", 48, writable=False)] * self._uses("time")
        self._places += [Place("std.checksum_error", 1, writable=False)] * self._uses("checksums")
        ingress = self._control("Ingress", "ingress", statements)
        self._places.append(Place("std.egress_port", 9, writable=False))
        egress = self._control("Egress", "egress", statements // 3 * self._uses("egress"))
        return "\n".join(
            [
                "#include <v1model.p4>",
                *types,
                *self._globals,
                parser,
                ingress,
                egress,
                self._checksum("Verify", "verify_checksum"),
                self._checksum("Update", "update_checksum"),
                "control Deparse(packet_out packet, in headers_t hdr) { apply { packet.emit(hdr); } }",
                "V1Switch(Parse(), Verify(), Ingress(), Egress(), Update(), Deparse()) main;\n",
            ]
        )

    # The parser

    def _parser(self):
        names = list(self._headers)
        ends = ["tags"] * self._uses("stack") + ["options"] * self._uses("varbit") + ["peek"] * self._uses("lookahead")
        states, declared = ["state start { transition h0; }"], []
        for at, name in enumerate(names):
            self._next[name] = onward = {4 * n + 4: state for n, state in enumerate(names[at + 1 :] + ends)}
            steps = [f"packet.extract(hdr.{name});"]
            if self._uses("subparser", 0.4):
                inner = "state start { packet.extract(h); transition accept; }"
                self._globals.append(f"parser Take_{name}(packet_in packet, out {name}_t h) {{ {inner} }}")
                declared.append(f"Take_{name}() take_{name};")
                steps = [f"take_{name}.apply(packet, hdr.{name});"]
            if self._uses("parser_logic", 0.6):
                steps.append(self._parser_step(name))
            forms = ("{0}", "{0} &&& 0xfc", "{0} .. {1}")
            cases = [(self.random.choice(forms).format(value, value + 2), state) for value, state in onward.items()]
            key = f"hdr.{name}.next"
            if self.random.random() < 0.3:
                key += ", hdr.h0.c[0:0]"
                cases = [(f"({case}, {self.random.choice('__1')})", state) for case, state in cases]
            rows = [f"{case}: {state};" for case, state in cases]
            rows += ["default: accept;"] * (not rows or self.random.random() < 0.8)
            states.append(
                f"{self._hint()} state {name} " + _braced([*steps, f"transition select({key}) " + _braced(rows)])
            )
        last = {
            "tags": "packet.extract(hdr.tags.next); transition select(hdr.tags.last.more) { 1: tags; 0: accept; }",
            "options": "packet.extract(hdr.options, (bit<32>)hdr.h0.c[2:0] * 8); transition accept;",
            "peek": "transition select(packet.lookahead<bit<12>>()[11:10]) { 0: skip; 1: reject; _: accept; }",
        }
        states += [f"state {name} {{ {last[name]} }}" for name in ends]
        if "peek" in ends:
            skipped = self.random.choice(("16", "(bit<32>)hdr.h0.c[1:0] * 8"))
            states.append(f"state skip {{ packet.advance({skipped}); transition accept; }}")
        signature = _PARAMS.replace("inout", "out", 1)
        return f"parser Parse(packet_in packet, {signature}) " + _braced(declared + states)

    def _parser_step(self, header):
        target = self.random.choice(self._meta)
        assignment = f"meta.{target.text} = {self._bits(target.width, target.signed, 1)};"
        check = f"verify(hdr.{header}.next != 5, error.Odd);"
        return self.random.choice((assignment, check, f"if ({self._truth(0)}) {{ {assignment} }}"))

    def frame(self):
        random, frame, state = self.random, b"", "h0"
        while state in self._headers:
            bits = width = 0
            for field in self._headers[state]:
                bits, width = bits << field.width | interesting(random, field.width), width + field.width
            chosen = random.choice([*self._next[state], *self._next[state], 0])
            frame += bits.to_bytes(width // 8) + bytes([chosen + random.choice((0, 0, 0, 0, 0, 1, 3))])
            state = self._next[state].get(chosen)
        frame += bytes(interesting(random, 8) for _ in range(random.choice((0, 3, 9, 20, 41))))
        return frame[: random.randint(14, len(frame))] if random.random() < 0.1 else frame

    # Expressions

    def _literal(self, width, signed=False):
        return f"({_type(width, signed)}){width}w{interesting(self.random, width)}".removeprefix(f"(bit<{width}>)")

    def _leaf(self, width, signed):
        fitting = [place for place in self._places if place.width == width]
        place = self.random.choice(fitting if fitting and self.random.random() < 0.7 else self._places)
        text, has = place.text, (place.width, place.signed)
        if place.width > width and self.random.random() < 0.6:
            low = self.random.randint(0, place.width - width)
            text, has = f"{text}[{low + width - 1}:{low}]", (width, False)
        elif place.width != width:
            text, has = f"({_type(width, place.signed)}){text}", (width, place.signed)
        return text if has == (width, signed) else f"({_type(width, signed)}){text}"

    def _bits(self, width, signed=False, depth=2):
        random = self.random
        if depth <= 0 or random.random() < 0.25:
            return self._literal(width, signed) if random.random() < 0.2 else self._leaf(width, signed)

        def operand():
            return self._bits(width, signed, depth - 1)

        forms = [
            lambda: f"({operand()} {random.choice('&|^')} {operand()})",
            lambda: f"(~{operand()})",
            lambda: f"({self._truth(depth - 1)} ? {operand()} : {operand()})",
        ]
        if width > 1 and not signed:
            high = random.randrange(1, width)
            forms.append(lambda: f"({self._bits(high, False, depth - 1)} ++ {self._bits(width - high, False, 0)})")
        if self._uses("shifts"):
            count = self._leaf(random.choice((3, 8)), False) if width <= 64 and random.random() < 0.5 else None
            forms.append(lambda: f"({operand()} {random.choice(('<<', '>>'))} {count or random.randint(0, width)})")
        if width <= 64:
            forms += [lambda: f"({operand()} {random.choice('+-')} {operand()})"] * 2
        if width <= 64 and self._uses("arithmetic"):
            forms += [
                lambda: f"({operand()} {random.choice(('|+|', '|-|'))} {operand()})",
                lambda: f"({operand()} * {random.choice((2, 3, 7, 10))})",
                lambda: f"(-{operand()})",
            ]
            if not signed:
                forms.append(lambda: f"({operand()} {random.choice('/%')} {1 << random.randrange(width)})")
        if self._uses("calls", 0.3) and self._stage != "parser":
            forms.append(lambda: f"{self._function(width, signed)}({operand()}, {operand()})")
        return random.choice(forms)()

    def _function(self, width, signed):
        name, kind = self._name("pick"), _type(width, signed)
        body = "if (x == y) { return ~x; } return x ^ y;"
        self._globals.append(f"{kind} {name}(in {kind} x, in {kind} y) {{ {body} }}")
        return name

    def _truth(self, depth=2):
        random = self.random
        if depth > 0 and random.random() < 0.35:
            joined = f"({self._truth(depth - 1)} {random.choice(('&&', '||'))} {self._truth(depth - 1)})"
            return random.choice(("", "", "!")) + joined
        if random.random() < 0.3:
            errors = ("NoError", "PacketTooShort", "NoMatch", "StackOutOfBounds", "HeaderTooShort", "Odd")
            valid = f"{self._header()}.isValid()"
            return random.choice((valid, valid, "meta.flag", f"(std.parser_error == error.{random.choice(errors)})"))
        place = random.choice(self._places)
        op = random.choice(("==", "!=", "<", "<=", ">", ">=")[: 6 if place.width <= 64 else 2])
        shape = place.width, place.signed
        other = self._literal(*shape) if random.random() < 0.6 else self._bits(*shape, depth - 1)
        return f"({place.text} {op} {other})"

    def _header(self):
        """Never the first, so that what leaves is still a frame."""
        names = [*self._headers][1:] + ["tags[0]", "tags[1]"] * self._uses("stack")
        return f"hdr.{self.random.choice(names)}"

    def _target(self, widest=2048):
        place = self.random.choice([place for place in self._places if place.writable])
        if place.width > widest or self.random.random() < 0.15:
            width = self.random.randint(1, min(place.width, 64))
            low = self.random.randint(0, min(place.width, 64) - width)
            return Place(f"{place.text}[{low + width - 1}:{low}]", width)
        return place

    # Statements

    def _assignment(self):
        target = self._target()
        op = "^=" if self.random.random() < 0.1 else "="
        return f"{target.text} {op} {self._bits(target.width, target.signed, self.random.randint(0, 2))};"

    def _data(self):
        return "{" + ", ".join(place.text for place in self.random.sample(self._places, 3)) + "}"

    def _into(self, width, call):
        """A call with a result, which goes on to somewhere that shows."""
        name, target = self._name("v"), self._target()
        mixed = f"{target.text} = {target.text} ^ ({target.type})(bit<{target.width}>){name};"
        return _braced([f"bit<{width}> {name};", call.replace("RESULT", name), mixed])

    def _stateful(self, kind):
        name, size, index = self._name(kind), self.random.choice((1, 3, 4, 16)), f"(bit<32>){self._bits(2, depth=1)}"
        if kind == "counter":
            self._locals.append(f"counter({size}, CounterType.packets_and_bytes) {name};")
            return f"{name}.count({index});"
        if kind == "meter":
            self._locals.append(f"meter({size}, MeterType.{self.random.choice(('packets', 'bytes'))}) {name};")
            return self._into(2, f"{name}.execute_meter({index}, RESULT);")
        width = self.random.choice(_WIDTHS)
        self._locals.append(f"register<bit<{width}>>({size}) {name};")
        written = f"{name}.write({index}, RESULT + {self._bits(width, depth=1)});"
        return self._into(width, f"{name}.read(RESULT, {index});\n{written}")

    def _hash(self):
        algorithm = self.random.choice(("crc16", "crc32", "crc32_custom", "csum16", "xor16", "identity"))
        most = self.random.choice(("32w65536", "64w4294967296", "32w1000", self._leaf(8, False)))
        return self._into(32, f"hash(RESULT, HashAlgorithm.{algorithm}, {self._literal(8)}, {self._data()}, {most});")

    def _simple(self):
        """What an action may hold too."""
        random, ingress = self.random, self._stage == "ingress"
        forms = [self._assignment] * 5 + [lambda: f"meta.flag = {self._truth(1)};"]
        forms.append(lambda: f"if ({self._truth(0)} && {self._truth(0)}) {{ mark_to_drop(std); }}")
        if ingress:
            forms.append(lambda: f"std.egress_spec = (bit<9>){self._bits(2, depth=0)};")
        optional = {
            "validity": lambda: f"{self._header()}.{random.choice(('setValid', 'setInvalid'))}();",
            "stack": lambda: random.choice(
                ("hdr.tags.push_front(1);", "hdr.tags.pop_front(2);", "hdr.tags[2] = hdr.tags[0];")
            ),
            "registers": lambda: self._stateful("register"),
            "counters": lambda: self._stateful("counter"),
            "meters": lambda: self._stateful("meter"),
            "hash": self._hash,
            "jumps": lambda: f"if ({self._truth(1)}) {{ {random.choice(('exit', 'return'))}; }}",
        }
        if ingress:
            optional["digest"] = lambda: f"digest(1, {self._data()});"
            optional["multicast"] = lambda: f"std.mcast_grp = (bit<16>){self._bits(2, depth=0)};"
        return random.choice(forms + [form for name, form in optional.items() if name in self.features])()

    def _action(self, first=(), directed=False):
        """Its name and the parameters that the control plane gives."""
        outer, name = self._places, self._name("act")
        params = [self._target()._replace(text=f"p{n}", writable=False) for n in range(self.random.randint(0, 2))]
        shared = [Place("shared", 8)] * directed
        self._places = outer + (params + shared) * 4
        body = [*first, *(self._simple() for _ in range(self.random.randint(1, 3)))]
        if self.random.random() < 0.2:
            body.append(f"if ({self._truth(1)}) {{ {self._simple()} }} else {{ {self._simple()} }}")
        self._places = outer
        signature = ["inout bit<8> shared"] * directed + [f"{param.type} {param.text}" for param in params]
        self._locals.append(f"action {name}({', '.join(signature)}) " + _braced(body))
        return name, params

    def _constant_call(self, action):
        name, params = action
        return f"{name}({', '.join(self._literal(param.width, param.signed) for param in params)})"

    def _table(self):
        random, name = self.random, self._name("table")
        keys = random.sample(list(dict.fromkeys(self._places)), random.choice((0, 1, 1, 1, 1, 2, 2, 2, 3)))
        kinds = [random.choice(("exact", "exact", "exact", "ternary", "range", "optional")) for _ in keys]
        if keys and random.random() < 0.35:
            kinds[-1] = "lpm"
        rows = [f"{key.text}: {kind};" for key, kind in zip(keys, kinds, strict=True)]
        properties, first = ["size = 64;"], []
        if keys and self._uses("direct", 0.5):
            self._locals.append(f"direct_counter(CounterType.packets) {name}_counter;")
            properties.append(f"counters = {name}_counter;")
            if self._uses("meters"):
                self._locals.append(f"direct_meter<bit<2>>(MeterType.packets) {name}_meter;")
                properties.append(f"meters = {name}_meter;")
                first = [self._into(2, f"{name}_meter.read(RESULT);")]
        actions = [self._action(first) for _ in range(random.randint(1, 3))]
        if keys and self._uses("const_entries", 0.4):
            properties.append("const entries = " + _braced(self._entries(keys, kinds, actions)))
        elif keys and random.random() < 0.3:
            computed = random.choice((f"{self._header()}.isValid()", self._bits(8, depth=1)))
            rows.append(f'{computed}: exact @name("computed");')
        if random.random() < 0.7:
            properties.append(f"{random.choice(('', 'const '))}default_action = {self._constant_call(actions[0])};")
        listed = "actions = { " + " ".join(f"{action};" for action, _ in actions) + " }"
        self._locals.append(f"table {name} " + _braced(["key = " + _braced(rows), listed, *properties]))
        return name, [action for action, _ in actions]

    def _entries(self, keys, kinds, actions):
        def keyset(key, kind):
            value, every = interesting(self.random, key.width), (1 << key.width) - 1
            mask = {"lpm": every ^ every >> self.random.randint(0, key.width), "ternary": self.random.randint(0, every)}
            if kind in mask:
                return f"{value & mask[kind]} &&& {mask[kind]}"
            if kind == "range":
                return f"{value >> 1} .. {(value >> 1) + (key.width > 2)}"
            return "_" if kind == "optional" and value == 1 else str(value)

        matches = dict.fromkeys(", ".join(map(keyset, keys, kinds)) for _ in range(4))
        return [f"({match}): {self._constant_call(self.random.choice(actions))};" for match in matches]

    def _block(self, budget):
        statements = []
        while budget > 0:
            inner = self.random.randint(0, budget - 1) // 2
            statements.append(self._statement(inner))
            budget -= 1 + inner
        return statements

    def _statement(self, inner):
        random = self.random

        def branches(labels):
            return [f"{label} {_braced(self._block(-(-inner // len(labels))))}" for label in labels]

        if inner == 0:
            if self._uses("calls", 0.15):
                name, params = self._action(directed=True)
                return f"{name}({', '.join(['hdr.h0.c', *(self._bits(p.width, p.signed, 1) for p in params)])});"
            return f"{self._table()[0]}.apply();" if random.random() < 0.4 else self._simple()
        if self._uses("switch", 0.3):
            if random.random() < 0.4:
                cases = branches(["Kind.One:", "Kind.Two: (Kind)3:", "default:"])
                return f"switch ((Kind){self._bits(8, depth=0)}) " + _braced(cases)
            name, actions = self._table()
            labels = [f"{action}:" for action in actions[:2]] + ["default:"] * random.randint(0, 1)
            return f"switch ({name}.apply().action_run) " + _braced(branches(labels))
        if self._uses("calls", 0.2):
            name = self._name("Part")
            self._globals.append(self._control(name, self._stage, inner, whole=False))
            return f"{name}.apply(hdr, meta, std);"
        test = self._truth()
        if random.random() < 0.4:
            test = f"{self._table()[0]}.apply().{random.choice(('hit', 'miss'))}" + random.choice(("", f" && {test}"))
        return " ".join(branches([f"if ({test}){self._hint()}", "else"][: random.randint(1, 2)]))

    def _control(self, name, stage, statements, whole=True):
        outer, self._locals, self._stage = self._locals, [], stage
        body = self._block(statements)
        if whole and statements:
            shown = " ^ ".join(f"(bit<48>)(bit<{field.width}>)meta.{field.text}" for field in self._meta)
            body.append(f"hdr.h0.b = hdr.h0.b ^ {shown};")
        declared, self._locals = self._locals, outer
        return f"control {name}({_PARAMS}) " + _braced([*declared, "apply " + _braced(body)])

    def _checksum(self, name, function):
        body = ""
        if self._uses("checksums"):
            fields = ["hdr.h0.c", *(f"hdr.h1.{field.text}" for field in self._headers["h1"])]
            fields += ["hdr.options.data"] * self._uses("varbit", 0.5)
            function += self.random.choice(("", "_with_payload"))
            body = f"{function}(hdr.h1.isValid(), {{{', '.join(fields)}}}, hdr.h0.a[15:0], HashAlgorithm.csum16);"
        return f"control {name}(inout headers_t hdr, inout meta_t meta) {{ apply {{ {body} }} }}"
