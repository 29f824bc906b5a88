"""The `demo` command."""

import shlex
from typing import TYPE_CHECKING

from typer import Typer

import twinbeat
from twinbeat.cli.output import print_list, say
from twinbeat.cli.running import flows_for
from twinbeat.cli.shared_options import HERE, Folder
from twinbeat.pipeline.workspace import Workspace

if TYPE_CHECKING:
    from twinbeat.ranking.answers import ListAnswer

commands = Typer()


@commands.command()
def demo(folder: Folder = HERE) -> None:
    """Run both beats on a generated marketplace."""
    from twinbeat.demo.demo_workspace import NEW_AD, post_new_ad, set_up, visit_new_ad

    workspace = Workspace.at(folder)
    market = set_up(workspace)
    say(f"Generated {len(market.events):,} views of {len(market.items):,} second-hand ads.")
    with flows_for(folder) as flows:
        flows.retrain(folder)
        live = twinbeat.open(folder)
        cities = dict(market.items.select("item", "city").rows()) | {NEW_AD: "Paris"}

        def print_ads(answer: "ListAnswer") -> None:
            for result in answer["results"]:
                result["title"] = f"{result['title']}, {cities[result['item']]}"
            print_list(answer)

        user = market.events["user"][-1]
        item = live.recommend("a stranger", k=1)["results"][0]
        say(f"\nSimilar to {item['item']}, {item['title']}, {cities[item['item']]}:")
        print_ads(live.similar(item["item"], k=5))
        say(f"\nFor {user}:")
        print_ads(live.recommend(user, k=5))

        say("\nA blue chair is posted in Paris. A refresh takes it in, with no retrain.")
        post_new_ad(workspace, market)
        flows.refresh(folder)
        say(f"With no views yet, its C5 cluster is {live.describe(NEW_AD)['c5']['cluster']}.")
        say("Its features alone find it neighbours:")
        print_ads(live.similar(NEW_AD, k=5, model="siamese"))

        say(f"\n{visit_new_ad(workspace, market)} people look at it. Another refresh follows.")
        flows.refresh(folder)
        say(f"Its C5 cluster is now {live.describe(NEW_AD)['c5']['cluster']}. Similar to it:")
        print_ads(live.similar(NEW_AD, k=5))
    here = f"-w {shlex.quote(str(folder))}"
    say(f"\nTry: twinbeat recommend {user} {here}")
    say(f"Or, for the explorer and the API: twinbeat serve {here}")
