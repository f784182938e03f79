"""A role on one node is found by walking up the tree, and must agree with the walk down."""

from random import Random

import pytest

from budgets.models import Membership, Role, TreeNode
from people.models import User


@pytest.mark.parametrize("seed", range(3))
def test_walking_up_agrees_with_walking_down(db, seed):
    draw, nodes = Random(seed), [TreeNode.unassigned()]
    for number in range(12):
        parent = draw.choice([None, *nodes[1:]])
        path = f"{parent.path}/{number}" if parent else str(number)
        place = {"parent": parent, "name": str(number), "path": path, "key": path}
        nodes.append(TreeNode.objects.create(kind="portfolio", archived_s=draw.choice([None, None, 1]), **place))
    keys, tree = [*(node.pk for node in nodes), 0, 2**70], TreeNode.objects
    for role in Role:
        user = User.objects.create(username=role)
        for node, given in zip(draw.sample(nodes[1:], 2), (role, draw.choice(list(Role))), strict=True):
            Membership.objects.create(user=user, node=node, role=given)
        assert {node for key in keys for node in tree.visible_to(user, only=key)} == set(tree.visible_to(user)) != set()
        for asked in Role:
            found = {node for key in keys for node in tree.where_role(user, asked, only=key)}
            assert found == set(tree.where_role(user, asked))
