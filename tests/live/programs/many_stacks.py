"""Allocates under more stacks, and longer names, than a back end takes in one profile."""

source = "def {name}(rest):\n    return rest[0](rest[1:]) if rest else bytes(1 << 20)\n"
functions = []
for number in range(2000):
    name = f"step_{number}_" + "long" * 50
    exec(compile(source.format(name=name), __file__, "exec"))
    functions.append(globals()[name])
for number, function in enumerate(functions):
    for stride in range(1, 10):
        function([functions[(number + stride * step) % 2000] for step in range(1, 6)])
