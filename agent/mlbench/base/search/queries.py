"""Users' JMESPath queries."""

from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator

from mlbench.base.errors import InputError
from mlbench.base.text import one_line

if TYPE_CHECKING:
    from mlbench.base.search.strict_query import Answer


def _valid(query: str) -> str:
    import jmespath

    try:
        jmespath.compile(query)
    except (jmespath.exceptions.JMESPathError, RecursionError) as error:
        reason = str(error).splitlines()[0].rstrip(":. ")
        raise ValueError(f"not a valid JMESPath query: {reason}.") from None
    return query


Query = Annotated[str, AfterValidator(_valid)]


def answer(query: str, data: Any) -> "Answer":
    """Refuses an answer that would hide a NaN or a null."""
    import jmespath

    from mlbench.base.search.strict_query import Answer, StrictInterpreter

    interpreter = StrictInterpreter(found := Answer())
    try:
        found.value = interpreter.visit(jmespath.compile(query).parsed, data)
    except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
        reason = one_line(str(error), 200).rstrip(".")
        raise InputError(f"the query {query} does not fit the JSON: {reason}.") from None
    found.doubts = [f"the query {query} {doubt}" for doubt in dict.fromkeys(found.doubts)]
    return found
