cmake_minimum_required(VERSION 3.22)
project(cvae_dmp_planner)

find_package(ament_cmake REQUIRED)
find_package(ament_cmake_python REQUIRED)
find_package(rosidl_default_generators REQUIRED)
find_package(geometry_msgs REQUIRED)
find_package(std_msgs REQUIRED)
find_package(trajectory_msgs REQUIRED)

file(GLOB interfaces CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" msg/*.msg srv/*.srv action/*.action)
rosidl_generate_interfaces(${PROJECT_NAME} ${interfaces} DEPENDENCIES geometry_msgs std_msgs trajectory_msgs)
include(cmake/fix_wheel_targets.cmake)

# rosidl has already called ament_python_install_package, and a second call is an error,
# so the modules are laid into the same directory.
ament_get_python_install_dir(python_dir)
install(DIRECTORY ${PROJECT_NAME}/ DESTINATION "${python_dir}/${PROJECT_NAME}" PATTERN "__pycache__" EXCLUDE)
file(GLOB scripts CONFIGURE_DEPENDS scripts/*)
install(PROGRAMS ${scripts} DESTINATION lib/${PROJECT_NAME})
install(PROGRAMS scripts/cvae-dmp DESTINATION bin)
install(DIRECTORY config demonstrations launch DESTINATION share/${PROJECT_NAME} PATTERN "__pycache__" EXCLUDE)

ament_export_dependencies(rosidl_default_runtime)
ament_package()
