from django.urls import path

from budgets.views import archiving, awards, cost_centres, exporting, funding, member_caps, members, rates, tree

urlpatterns = [
    path("budgets/grant/", funding.grant, name="grant"),
    path("budgets/transfer/", funding.transfer, name="transfer"),
    path("budgets/export/", exporting.export_page, name="export-budgets"),
    path("budgets/export/budgets.csv", exporting.download, name="download-budgets"),
    path("budgets/new-portfolio/", tree.create, {"kind": "portfolio"}, name="new-portfolio"),
    path("budgets/new-project/", tree.create, {"kind": "project"}, name="new-project"),
    path("budgets/assign-account/", tree.assign, name="assign-account"),
    path("budgets/<int:pk>/adjust/", funding.adjust, name="adjust"),
    path("budgets/<int:pk>/refund/", funding.refund, name="refund"),
    path("budgets/<int:pk>/rename/", tree.rename, name="rename"),
    path("budgets/<int:pk>/move/", tree.move, name="move"),
    path("budgets/<int:pk>/merge/", archiving.merge, name="merge"),
    path("budgets/<int:pk>/archive/", archiving.archive, name="archive"),
    path("budgets/<int:pk>/restore/", archiving.restore, name="restore"),
    path("budgets/<int:pk>/delete/", archiving.delete, name="delete-node"),
    path("budgets/<int:pk>/settings/", tree.configure, name="budget-settings"),
    path("budgets/<int:pk>/members/", members.members, name="members"),
    path("budgets/<int:pk>/members/<int:user_id>/remove/", members.remove, name="remove-member"),
    path("budgets/<int:pk>/members/<int:user_id>/cap/", member_caps.member_cap, name="member-cap"),
    path("budgets/<int:pk>/cost-centre/", cost_centres.cost_centre, name="cost-centre"),
    path("users/invite/", members.invite, name="invite"),
    path("awards/new/", awards.create, name="new-award"),
    path("awards/<int:pk>/amend/", awards.amend, name="amend-award"),
    path("awards/<int:pk>/fund/", awards.fund, name="fund-award"),
    path("awards/<int:pk>/delete/", awards.delete, name="delete-award"),
    path("rates/", rates.rates, name="rates"),
    path("rates/set/", rates.change, name="set-rate"),
    path("rates/<int:pk>/delete/", rates.delete, name="delete-rate"),
]
