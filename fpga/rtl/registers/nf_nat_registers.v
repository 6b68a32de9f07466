// Generated from fpga/registers/nat.yaml by `make reference`.
`default_nettype none

module nf_nat_registers #(parameter WIDTH = 0, parameter DEPTH = 0, parameter CHAINS = 0) (
    input  wire clk,
    input  wire rst,
    input  wire [15:0] reg_addr,
    input  wire [31:0] reg_wdata,
    input  wire reg_write,
    input  wire reg_read,
    output reg  [31:0] reg_rdata,
    output reg  reg_done,
    output reg  [31:0] patience,
    input  wire answering_busy,
    input  wire answering_taken,
    input  wire [7:0] room,
    input  wire [20:0] rows_first,
    input  wire [20:0] rows_second,
    input  wire [20:0] rows_third,
    output wire [6:0] answer_number,
    output wire [15:0] answer_serial,
    output wire [15:0] answer_port,
    output wire [31:0] answer_address,
    output wire [4:0] answer_drop,
    output reg  answer_start,
    input  wire answer_done,
    output wire [103:0] locate_key,
    output wire [7:0] locate_slot,
    output reg  locate_start,
    input  wire locate_done,
    output reg  [159:0] seed,
    output wire [103:0] place_key,
    output wire [7:0] place_slot,
    output wire [15:0] place_port,
    output wire [31:0] place_address,
    output wire place_used,
    output wire [1:0] place_way,
    output wire [20:0] place_row,
    output reg  place_start,
    input  wire place_done,
    output wire [15:0] steps_addr,
    output wire [31:0] steps_wdata,
    output reg  steps_write,
    output reg  steps_read,
    input  wire [31:0] steps_rdata,
    input  wire steps_done,
    output wire [15:0] flows_addr,
    output wire [31:0] flows_wdata,
    output reg  flows_write,
    output reg  flows_read,
    input  wire [31:0] flows_rdata,
    input  wire flows_done
);
    reg [15:0] address;
    reg [31:0] data;
    reg [191:0] buffer = 0;
    reg [2:0] word;
    reg asked, writing, reading, is_read, readable, waiting, answering;
    reg at_identity;
    reg at_width;
    reg at_depth;
    reg at_chains;
    reg at_patience, patience_commit;
    reg at_answering;
    reg at_room;
    reg at_rows;
    reg at_answer;
    reg at_locate;
    reg at_seed, seed_commit;
    reg at_place;
    reg at_steps;
    reg at_flows;

    wire unused = &{address, waiting, is_read};
    assign {answer_drop, answer_address, answer_port, answer_serial, answer_number} = buffer[75:0];
    assign {locate_slot, locate_key} = buffer[111:0];
    assign {place_row, place_way, place_used, place_address, place_port, place_slot, place_key} = buffer[183:0];
    assign steps_addr = address & 16'd31;
    assign steps_wdata = data;
    assign flows_addr = address & 16'd63;
    assign flows_wdata = data;

    always @(posedge clk) begin
        asked <= reg_write || reg_read;
        if (reg_write || reg_read) begin
            {address, data, is_read} <= {reg_addr, reg_wdata, reg_read};
            at_identity <= reg_addr[15:0] == 16'd0;
            at_width <= reg_addr[15:0] == 16'd1;
            at_depth <= reg_addr[15:0] == 16'd2;
            at_chains <= reg_addr[15:0] == 16'd3;
            at_patience <= reg_addr[15:0] == 16'd4;
            at_answering <= reg_addr[15:0] == 16'd5;
            at_room <= reg_addr[15:0] == 16'd6;
            at_rows <= reg_addr[15:1] == 15'd4;
            at_answer <= reg_addr[15:2] == 14'd3;
            at_locate <= reg_addr[15:2] == 14'd4;
            at_seed <= reg_addr[15:3] == 13'd3;
            at_place <= reg_addr[15:3] == 13'd4;
            at_steps <= reg_addr[15:5] == 11'd2;
            at_flows <= reg_addr[15:6] == 10'd2;
        end
        {writing, reading} <= {asked && !is_read, asked && is_read};
        word <= address[2:0] & (({3{at_rows}} & 3'd1) | ({3{at_answer}} & 3'd3) | ({3{at_locate}} & 3'd3) | ({3{at_seed}} & 3'd7) | ({3{at_place}} & 3'd7));
        readable <= at_identity || at_width || at_depth || at_chains || at_patience || at_answering || at_room || at_rows || at_seed || at_steps || at_flows;
        answering <= writing || reading;
        reg_done <= answering;
        if (answering) reg_rdata <= readable && word < 6 ? buffer[word * 32 +: 32] : 32'd0;
        if (writing && word == 0) buffer[31:0] <= data;
        if (writing && word == 1) buffer[63:32] <= data;
        if (writing && word == 2) buffer[95:64] <= data;
        if (writing && word == 3) buffer[127:96] <= data;
        if (writing && word == 4) buffer[159:128] <= data;
        if (writing && word == 5) buffer[191:160] <= data;

        if (reading && at_identity) buffer[31:0] <= 32'h04c4ce82;

        if (reading && at_width) buffer[31:0] <= WIDTH;

        if (reading && at_depth) buffer[31:0] <= DEPTH;

        if (reading && at_chains) buffer[31:0] <= CHAINS;

        if (reading && at_patience) buffer[31:0] <= patience;
        patience_commit <= writing && at_patience;
        if (patience_commit) patience <= buffer[31:0];

        if (reading && at_answering) buffer[31:0] <= {30'd0, {answering_taken, answering_busy}};

        if (reading && at_room) buffer[31:0] <= {24'd0, room};

        if (reading && at_rows && word == 0) buffer[63:0] <= {1'd0, {rows_third, rows_second, rows_first}};

        answer_start <= 1'b0;
        if (writing && at_answer && word == 2) {answer_start, waiting, answering} <= 3'b110;
        if (waiting && at_answer && answer_done) {waiting, answering} <= 2'b01;

        locate_start <= 1'b0;
        if (writing && at_locate && word == 3) {locate_start, waiting, answering} <= 3'b110;
        if (waiting && at_locate && locate_done) {waiting, answering} <= 2'b01;

        if (reading && at_seed && word == 0) buffer[159:0] <= seed;
        seed_commit <= writing && at_seed && word == 4;
        if (seed_commit) seed <= buffer[159:0];

        place_start <= 1'b0;
        if (writing && at_place && word == 5) {place_start, waiting, answering} <= 3'b110;
        if (waiting && at_place && place_done) {waiting, answering} <= 2'b01;

        steps_write <= 1'b0;
        if (writing && at_steps) {steps_write, waiting, answering} <= 3'b110;
        steps_read <= 1'b0;
        if (reading && at_steps) {steps_read, waiting, answering} <= 3'b110;
        if (waiting && at_steps && steps_done) {waiting, answering} <= 2'b01;
        if (waiting && at_steps && is_read) buffer[31:0] <= steps_rdata;

        flows_write <= 1'b0;
        if (writing && at_flows) {flows_write, waiting, answering} <= 3'b110;
        flows_read <= 1'b0;
        if (reading && at_flows) {flows_read, waiting, answering} <= 3'b110;
        if (waiting && at_flows && flows_done) {waiting, answering} <= 2'b01;
        if (waiting && at_flows && is_read) buffer[31:0] <= flows_rdata;

        if (rst) begin
            asked <= 1'b0;
            writing <= 1'b0;
            reading <= 1'b0;
            waiting <= 1'b0;
            answering <= 1'b0;
            reg_done <= 1'b0;
            patience_commit <= 1'b0;
            seed_commit <= 1'b0;
            answer_start <= 1'b0;
            locate_start <= 1'b0;
            place_start <= 1'b0;
            steps_write <= 1'b0;
            steps_read <= 1'b0;
            flows_write <= 1'b0;
            flows_read <= 1'b0;
            reg_rdata <= 32'd0;
            patience <= 32'd134217728;
            seed <= 160'd0;
        end
    end
endmodule

`default_nettype wire
