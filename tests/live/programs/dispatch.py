"""A visitor looks its methods up by names that it builds. It keeps none of them."""

import ast
import inspect
import time

tree = ast.parse(inspect.getsource(inspect))
end = time.monotonic() + 1.5
while time.monotonic() < end:
    ast.unparse(tree)  # @names
