"""Keep parameters that share a description together on the site."""

from itertools import groupby

import griffe


class SharedDescriptions(griffe.Extension):
    """griffe splits ``task, network`` in two, and gives both the first one's type and default."""

    def on_object(self, *, obj: griffe.Object, **_) -> None:
        for section in obj.docstring.parsed if obj.docstring else ():
            if section.kind is griffe.DocstringSectionKind.parameters:
                section.value = [
                    griffe.DocstringParameter(", ".join(one.name for one in alike), description=description)
                    for description, alike in groupby(section.value, lambda one: one.description)
                ]
