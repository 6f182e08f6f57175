"""The base class of all nodes: declared parameters, shutdown, and the conversion of errors to responses."""

import traceback
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, ClassVar

from rcl_interfaces.msg import ParameterDescriptor

from cvae_dmp_planner.errors import InternalError, PlannerError
from cvae_dmp_planner.nodes.qos import DeepQueueNode
from cvae_dmp_planner.settings import load_settings

BUILTIN_PARAMETERS = ("use_sim_time", "start_type_description_service", "qos_overrides")


class ConfiguredNode(DeepQueueNode):
    """Declares the parameters of the robot, the scene and `section_types`, all read-only."""

    fixed_parameters: ClassVar[Mapping[str, Any]] = {}

    def __init__(self, name: str, *section_types: type) -> None:
        # Shutdown also destroys a node whose __init__ raised, so each resource registers its own cleanup.
        self._cleanups = ExitStack()
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.stop_requested = False
        self.parameter_overrides = overrides = {
            key: parameter.value
            for key, parameter in self.get_parameters_by_prefix("").items()
            if not key.startswith(BUILTIN_PARAMETERS)
        }
        self.settings = load_settings({**overrides, **self.fixed_parameters})
        for key in overrides:
            self.undeclare_parameter(key)
        for key, value, description in self.settings.describe_parameters(*section_types):
            descriptor = ParameterDescriptor(description=description, read_only=True)
            self.declare_parameter(
                key, list(value) if isinstance(value, tuple) else value, descriptor, ignore_override=True
            )

    @property
    def stopped(self) -> bool:
        """Whether the process may exit. A node that moves the arm delays this until it has braked."""
        return self.stop_requested

    def destroy_node(self) -> None:
        """Run the registered cleanups in reverse order, then destroy the node."""
        self._cleanups.close()
        super().destroy_node()

    def request_stop(self) -> None:
        """Begin the shutdown. It is safe in a signal handler."""
        self.stop_requested = True

    def add_service(
        self,
        service_type: Any,
        name: str,
        handle_request: Callable[[Any, Any], None],
        callback_group: Any = None,
        codes: Any = None,
    ) -> None:
        """Create a service whose `handle_request(request, response)` fills in the response or raises.

        The error code constants are those of `codes`, by default of the response.
        """

        def respond(request: Any, response: Any) -> Any:
            error = self.call_safely(lambda: handle_request(request, response))
            return fill_response(service_type.Response() if error else response, error, codes)

        self.create_service(service_type, name, respond, callback_group=callback_group)

    def call_safely(self, function: Callable[[], object]) -> PlannerError | None:
        """Call `function` and return its error, if any, so that no request can end the node."""
        try:
            function()
        except PlannerError as error:
            return error
        except Exception as error:
            self.get_logger().error(traceback.format_exc())
            return InternalError(f"internal error: {error!r}")
        return None


def fill_response(response: Any, error: PlannerError | None, codes: Any = None) -> Any:
    """Set `success`, `message` and any `error_code` of `response`, and return it.

    The error code constants are those of `codes`, by default of the response itself.
    """
    response.success = error is None
    if error:
        response.message = str(error)
        if hasattr(response, "error_code"):
            response.error_code = get_error_code(error, codes or response)
    return response


def get_error_code(error: PlannerError, codes: Any) -> int:
    """Return the constant of the message type `codes` for `error`."""
    return getattr(codes, error.code, codes.INTERNAL_ERROR)
