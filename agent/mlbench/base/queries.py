"""Users' JMESPath queries."""

from typing import Annotated, Any

from pydantic import AfterValidator

from mlbench.base.errors import InputError
from mlbench.base.text import one_line


def _valid(query: str) -> str:
    import jmespath

    try:
        jmespath.compile(query)
    except (jmespath.exceptions.JMESPathError, RecursionError) as error:
        reason = str(error).splitlines()[0].rstrip(":. ")
        raise ValueError(f"not a valid JMESPath query: {reason}.") from None
    return query


Query = Annotated[str, AfterValidator(_valid)]


def answer(query: str, data: Any) -> Any:
    import jmespath

    try:
        return jmespath.search(query, data)
    except (ValueError, TypeError, ArithmeticError, RecursionError) as error:
        reason = one_line(str(error), 200).rstrip(".")
        raise InputError(f"the query {query} does not fit the JSON: {reason}.") from None
