"""Routes of scaling and of swaps."""

from fastapi import APIRouter, Request

from nfweave.models.service.scaling import Policies, ScalingView
from nfweave.orchestrator.rest.bodies import read_object
from nfweave.orchestrator.rest.calls import Operator
from nfweave.orchestrator.rest.described import body
from nfweave.orchestrator.service.elastic import views

router = APIRouter(tags=["Network"])


@router.get("/scaling")
async def get_scaling(call: Operator) -> ScalingView:
    """The instances that are scaled out, those that swaps have put on FPGAs, and the policies' settings."""
    policies, families, promoted = await call.look(
        lambda books: (views.policies(books), views.families(books), views.promoted(books))
    )
    swaps = await call.replica.read(views.swaps)
    return ScalingView(policies=policies, families=families, promoted=promoted, swaps=swaps)


@router.patch("/scaling/policies", openapi_extra=body(Policies, scale_in_sooner={"scaling": {"in_after": "1min"}}))
async def set_scaling_policies(request: Request, call: Operator) -> Policies:
    """A JSON Merge Patch. It lasts until the scenario file changes the same section."""
    patch = await read_object(request)
    return await call.change("scaling.set", None, lambda each: views.set_policies(each, call.caller, patch), alone=True)
